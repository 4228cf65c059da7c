//go:build linux

// Bench measures the Go scheduler, one workload per process.
//
// Usage:
//
//	bench WORKLOAD [N]
//	bench httpd PORT
//	bench httpd-mixed PORT
//	bench cell FOREGROUND BACKGROUND
//
// It honours GOMAXPROCS and prints one line, "WORKLOAD VALUE UNIT"; lower is
// always better. It exits with 1 if a workload fails or computes a wrong
// result, and with 2 on bad usage.
//
// The comment on each workload defines it. Unless it says otherwise, time is
// monotonic wall time from before the first goroutine is started until the
// last result is in, with no warm-up and with default runtime settings.
// Checksums wrap modulo 2^64.
package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"time"
)

type workload struct {
	name string
	run  func(n int) float64
	n    int // default N
	unit string
}

var workloads = []workload{
	{"yield", yield, 5_000_000, "ns/yield"},
	{"spawn", spawn, 1_000_000, "ns/goroutine"},
	{"skynet", skynet, 1_000_000, "ms"},
	{"fib", fib, 27, "ms"},
	{"pingpong", pingpong, 2_000_000, "ns/roundtrip"},
	{"ring", ring, 5_000_000, "ns/hop"},
	{"mpmc", mpmc, 10_000_000, "ns/msg"},
	{"select", selectFour, 2_000_000, "ns/msg"},
	{"sieve", sieve, 3000, "ms"},
	{"mutex", mutex, 50_000_000, "ns/op"},
	{"timers", timers, 100_000, "cpu-ns/sleep"},
	{"sleep-late", sleepLate, 2000, "us"},
	{"hog-latency", hogLatency, 100, "us"},
	{"syscall", getppid, 3_000_000, "ns/call"},
	{"blocking", blocking, 200, "ms"},
	{"echo", echo, 100_000, "ns/roundtrip"},
	{"parked", parked, 1_000_000, "bytes/goroutine"},
	{"cpu", cpu, 10_000_000, "ms"},
	{"hello", hello, 1, "-"},
	{"pool-1us", pool(1_000), 150_000, "ns/job"},
	{"pool-10us", pool(10_000), 20_000, "ns/job"},
	{"pool-100us", pool(100_000), 2000, "ns/job"},
	{"request", requestReply, 300_000, "ns/request"},
	{"rpc", rpc, 500_000, "ns/call"},
}

func main() {
	args := os.Args[1:]
	if len(args) == 3 && args[0] == "cell" {
		cell(args[1], args[2])
		return
	}
	if len(args) == 2 && args[0] == "httpd-mixed" {
		httpdBesideWorkers(positive(args[1]))
		return
	}
	if len(args) < 1 || len(args) > 2 {
		usage()
	}
	if args[0] == "httpd" && len(args) == 2 {
		httpd(positive(args[1]))
		return
	}
	i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == args[0] })
	if i < 0 {
		usage()
	}
	w := workloads[i]
	if len(args) == 2 {
		w.n = positive(args[1])
	}
	value := math.Round(w.run(w.n)*100) / 100
	fmt.Println(w.name, strconv.FormatFloat(value, 'f', -1, 64), w.unit)
}

func usage() {
	fmt.Fprint(os.Stderr, "usage: bench WORKLOAD [N]\n       bench httpd PORT\nworkloads and default N:\n")
	for _, w := range workloads {
		fmt.Fprintf(os.Stderr, "  %-20s %d\n", w.name, w.n)
	}
	os.Exit(2)
}

func positive(s string) int {
	n, err := strconv.Atoi(s)
	if err != nil || n < 1 {
		usage()
	}
	return n
}

// must exits with 1 on an error.
func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// check exits with 1 on a wrong result.
func check[T comparable](got, want T) {
	if got != want {
		must(fmt.Errorf("wrong result: got %v, want %v", got, want))
	}
}

// share returns n divided among k workers, rounded up.
func share(n, k int) int { return (n + k - 1) / k }

// sumBelow returns 0 + 1 + ... + (n-1).
func sumBelow(n int) uint64 {
	if n%2 == 0 {
		return uint64(n/2) * uint64(n-1)
	}
	return uint64(n) * uint64(n/2)
}

// collect returns the sum of the next n values from c.
func collect(c <-chan uint64, n int) (sum uint64) {
	for range n {
		sum += <-c
	}
	return sum
}

// The one pseudo-random generator: x = x*lcgMul + lcgAdd modulo 2^64.
const lcgMul, lcgAdd = 6364136223846793005, 1442695040888963407

func lcg(x uint64) uint64 { return x*lcgMul + lcgAdd }

// compute applies lcg to x the given number of times, each step waiting for
// the one before.
func compute(x uint64, steps int) uint64 {
	for range steps {
		x = lcg(x)
	}
	return x
}

// sumAfterSteps returns the sum of compute(i, steps) for i below count. The
// steps are one map x -> mul*x + add, found by repeated squaring.
func sumAfterSteps(count, steps int) uint64 {
	var mul, add, m, a uint64 = 1, 0, lcgMul, lcgAdd
	for k := steps; k > 0; k /= 2 {
		if k%2 == 1 {
			mul, add = mul*m, add*m+a
		}
		m, a = m*m, a*m+a
	}
	return mul*sumBelow(count) + add*uint64(count)
}

func nsPer(d time.Duration, n int) float64 { return float64(d) / float64(n) }
func micros(d time.Duration) float64       { return float64(d) / 1e3 }
func millis(d time.Duration) float64       { return float64(d) / 1e6 }
