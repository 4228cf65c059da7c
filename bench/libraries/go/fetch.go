//go:build linux

// Fetch is the twin of ../fetch.c. It is apart from ../../go because linking
// net/http would slow that program's start.
//
// Usage:
//
//	BENCH_PORT=PORT fetch fetch N
//
// N goroutines each get one page from a server on loopback that answers with
// 1,000 bytes after 200 ms. The time is from before the first is started until
// the last has read its page.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

const bodySize = 1000

func main() {
	port, err := strconv.Atoi(os.Getenv("BENCH_PORT"))
	if err != nil || len(os.Args) != 3 {
		log.Fatal("usage: BENCH_PORT=PORT fetch fetch N")
	}
	n, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	url := fmt.Sprintf("http://127.0.0.1:%d/", port)
	var wg sync.WaitGroup
	start := time.Now()
	for range n {
		wg.Go(func() {
			response, err := http.Get(url)
			if err != nil {
				log.Fatal(err)
			}
			defer response.Body.Close()
			if size, err := io.Copy(io.Discard, response.Body); err != nil || size != bodySize {
				log.Fatal("read ", size, " bytes: ", err)
			}
		})
	}
	wg.Wait()
	fmt.Printf("fetch %.2f ms\n", time.Since(start).Seconds()*1e3)
}
