//go:build linux

package main

import (
	"errors"
	"time"
)

// pool: a producer sends the jobs 0 to N-1 to 8 workers on an unbuffered
// channel. A job is a fixed number of lcg steps, 1,000 of which take about
// 1 us. The results come back on a second unbuffered channel. Wall time / N.
func pool(steps int) func(int) float64 {
	return func(n int) float64 {
		const workers = 8
		jobs, results := make(chan uint64), make(chan uint64)
		start := time.Now()
		for range workers {
			go func() {
				for job := range jobs {
					results <- compute(job, steps)
				}
			}()
		}
		go produce(jobs, n)
		sum := collect(results, n)
		elapsed := time.Since(start)
		close(jobs)
		check(sum, sumAfterSteps(n, steps))
		return nsPer(elapsed, n)
	}
}

type request struct {
	value uint64
	reply chan<- uint64
}

// request: 64 clients each make an equal share of N calls to 4 servers. A call
// sends a request on one shared unbuffered channel, then receives the reply on
// the client's own channel of capacity 1, both within one 10 s timeout, which
// must not expire. A server does 200 lcg steps a request. Wall time / all calls.
func requestReply(n int) float64 { return runService(n, 64, 0, 200, makeCalls) }

// rpc: 1,000 clients each make an equal share of N calls to 4 servers, which
// do no work. A call makes a reply channel of capacity 1, sends a request on one
// shared channel of capacity 128, and receives the reply within a 10 s timeout
// of its own, which must not expire. Wall time / all calls.
func rpc(n int) float64 { return runService(n, 1000, 128, 0, callWithNewChannels) }

func runService(n, clients, queue, steps int, client func(chan<- request, int, int) uint64) float64 {
	const servers = 4
	each := share(n, clients)
	requests := make(chan request, queue)
	sums := make(chan uint64, clients)
	start := time.Now()
	for range servers {
		go func() {
			for r := range requests {
				r.reply <- compute(r.value, steps)
			}
		}()
	}
	for i := range clients {
		go func() { sums <- client(requests, i*each, each) }()
	}
	sum := collect(sums, clients)
	elapsed := time.Since(start)
	close(requests)
	check(sum, sumAfterSteps(clients*each, steps))
	return nsPer(elapsed, clients*each)
}

// makeCalls reuses one timer, which is the cheapest timeout Go has.
func makeCalls(requests chan<- request, first, count int) (sum uint64) {
	const patience = 10 * time.Second
	reply := make(chan uint64, 1)
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for i := range count {
		timeout.Reset(patience)
		select {
		case requests <- request{uint64(first + i), reply}:
		case <-timeout.C:
			must(errors.New("request: no server took it"))
		}
		select {
		case v := <-reply:
			sum += v
		case <-timeout.C:
			must(errors.New("request: no reply"))
		}
	}
	return sum
}

func callWithNewChannels(requests chan<- request, first, count int) (sum uint64) {
	for i := range count {
		reply := make(chan uint64, 1)
		requests <- request{uint64(first + i), reply}
		timeout := time.NewTimer(10 * time.Second)
		select {
		case v := <-reply:
			sum += v
		case <-timeout.C:
			must(errors.New("rpc: no reply"))
		}
		timeout.Stop()
	}
	return sum
}
