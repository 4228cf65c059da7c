//go:build linux

package main

import (
	"math"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// A background is a crowd of goroutines that take turns of work without end.
type background struct {
	run     func()
	members int64 // how many of the crowd each start of run accounts for
}

var backgrounds = map[string]background{
	// Turn after turn, with nothing between.
	"loop": {turnsAnd(func() {}), 1},
	// A turn, then a yield, a sleep of 1 ms, or 1 ms blocked in the kernel.
	"yield":  {turnsAnd(runtime.Gosched), 1},
	"sleep":  {turnsAnd(func() { time.Sleep(pauseTime) }), 1},
	"usleep": {turnsAnd(func() { blockThread(pauseTime) }), 1},
	// Each turn is under one lock that blocks threads, as a pthread mutex does.
	"mutex": {workUnderMutex, 1},
	// Pairs, in which each takes a turn and then wakes the other over a channel.
	"pingpong": {serveBall, 2},
	// Each takes one turn and starts its successor.
	"chain": {chain, 1},
	// Each blocks for 200 us and sends on one buffered channel. A receive counts as a turn.
	"calls": {countCalls, math.MaxInt32},
	"none":  {func() {}, math.MaxInt32},
}

func startBackground(name string) {
	b := lookUp(backgrounds, "background", name)
	for size := int64(0); size < ledger.crowd; size += b.members {
		go b.run()
	}
}

// work is not inlined, so that its result is computed though nobody wants it.
//
//go:noinline
func work(steps int) uint64 { return compute(0, steps) }

func takeTurn() {
	work(int(ledger.turnSteps))
	ledger.turns.Add(1)
}

func turnsAnd(between func()) func() {
	return func() {
		for {
			takeTurn()
			between()
		}
	}
}

func blockThread(length time.Duration) {
	left := syscall.NsecToTimespec(int64(length))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

// A threadMutex is the usual futex lock. Go's own mutex would park the
// goroutine, which a lock inside a C library cannot do.
type threadMutex struct{ state atomic.Uint32 }

const (
	mutexFree, mutexHeld, mutexContended = 0, 1, 2
	futexWaitPrivate, futexWakePrivate   = 128, 129
)

func (m *threadMutex) futex(operation, value uintptr) {
	syscall.Syscall6(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(&m.state)), operation, value, 0, 0, 0)
}

func (m *threadMutex) lock() {
	if m.state.CompareAndSwap(mutexFree, mutexHeld) {
		return
	}
	for m.state.Swap(mutexContended) != mutexFree {
		m.futex(futexWaitPrivate, mutexContended)
	}
}

func (m *threadMutex) unlock() {
	if m.state.Swap(mutexFree) == mutexContended {
		m.futex(futexWakePrivate, 1)
	}
}

var crowdMutex threadMutex

func workUnderMutex() {
	for {
		crowdMutex.lock()
		takeTurn()
		crowdMutex.unlock()
	}
}

func returnBall(table chan uint64) {
	for {
		<-table
		takeTurn()
		table <- 0
	}
}

func serveBall() {
	table := make(chan uint64)
	go returnBall(table)
	table <- 0
	returnBall(table)
}

func chain() {
	takeTurn()
	go chain()
}

func countCalls() {
	results := make(chan uint64, callBuffer)
	for range ledger.crowd {
		go func() {
			for {
				blockThread(callLength)
				results <- 0
			}
		}()
	}
	for range results {
		ledger.turns.Add(1)
	}
}
