// The lean Go server beside ../server.c: no net/http, and no allocation for a request.
// Usage: PROGRAM plain|tls PORT
package main

import (
	"bufio"
	"crypto/tls"
	"log"
	"net"
	"os"
)

const reply = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n"

func answerAll(conn net.Conn) {
	defer conn.Close()
	input, output := bufio.NewReader(conn), bufio.NewWriter(conn)
	for {
		line, err := input.ReadSlice('\n')
		if err != nil {
			return
		}
		if len(line) == 2 {
			output.WriteString(reply)
		}
		if input.Buffered() == 0 && output.Flush() != nil {
			return
		}
	}
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: PROGRAM plain|tls PORT")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	if os.Args[1] == "tls" {
		identity, err := tls.LoadX509KeyPair(os.Getenv("BENCH_PEM"), os.Getenv("BENCH_PEM"))
		if err != nil {
			log.Fatal(err)
		}
		listener = tls.NewListener(listener, &tls.Config{
			Certificates:     []tls.Certificate{identity},
			CurvePreferences: []tls.CurveID{tls.X25519},
		})
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go answerAll(conn)
	}
}
