//go:build linux

// Services is the twin of ../services.c.
//
// Usage:
//
//	services pipelined N
//	services log N
//
// In pipelined, 50 clients in the same process each send 16 HTTP requests in
// one write and await the replies, until there have been N. The server reads
// lines, and flushes by hand when it has no more input.
//
// In log, 100 goroutines write N formatted lines, with no timestamp, to one
// pipe that `wc -l` reads.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	connections = 50
	depth       = 16
	loggers     = 100
	request     = "GET /plaintext HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n\r\n"
	reply       = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world\n"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func answer(conn net.Conn) {
	defer conn.Close()
	input, output := bufio.NewReader(conn), bufio.NewWriter(conn)
	for {
		line, err := input.ReadSlice('\n')
		if err == io.EOF {
			return
		}
		check(err)
		if len(line) == 2 {
			must(output.WriteString(reply))
		}
		if input.Buffered() == 0 {
			check(output.Flush())
		}
	}
}

func ask(address string, rounds int) {
	requests, replies := bytes.Repeat([]byte(request), depth), make([]byte, depth*len(reply))
	conn := must(net.Dial("tcp", address))
	defer conn.Close()
	for range rounds {
		must(conn.Write(requests))
		must(io.ReadFull(conn, replies))
		if string(replies[len(replies)-len(reply):]) != reply {
			log.Fatal("a wrong reply")
		}
	}
}

func pipelined(n int) float64 {
	rounds := (n + connections*depth - 1) / (connections * depth)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		for {
			go answer(must(listener.Accept()))
		}
	}()
	var clients sync.WaitGroup
	start := time.Now()
	for range connections {
		clients.Go(func() { ask(listener.Addr().String(), rounds) })
	}
	clients.Wait()
	return float64(time.Since(start)) / float64(rounds*connections*depth)
}

func logLines(n int) float64 {
	each := (n + loggers - 1) / loggers
	counter := exec.Command("wc", "-l")
	in, out := must(counter.StdinPipe()), must(counter.StdoutPipe())
	check(counter.Start())
	logger := log.New(in, "", 0)
	var workers sync.WaitGroup
	start := time.Now()
	for worker := range loggers {
		workers.Go(func() {
			for i := range each {
				logger.Printf("worker %d served request %d for %s\n", worker, i, "/plaintext")
			}
		})
	}
	workers.Wait()
	elapsed := time.Since(start)
	check(in.Close())
	count := strings.TrimSpace(string(must(io.ReadAll(out))))
	check(counter.Wait())
	if count != strconv.Itoa(each*loggers) {
		log.Fatal(count, " lines arrived")
	}
	return float64(elapsed) / float64(each*loggers)
}

func main() {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "pipelined":
		fmt.Printf("pipelined %.2f ns/request\n", pipelined(must(strconv.Atoi(os.Args[2]))))
	case len(os.Args) == 3 && os.Args[1] == "log":
		fmt.Printf("log %.2f ns/line\n", logLines(must(strconv.Atoi(os.Args[2]))))
	default:
		log.Fatal("usage: services pipelined|log N")
	}
}
