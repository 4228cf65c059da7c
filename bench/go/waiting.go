//go:build linux

package main

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// The constants and the layout of ../waiting/ledger.h, which explains them.
const (
	ledgerFD   = 3
	stepsPerUs = 800
	callBuffer = 1024
	callLength = 200 * time.Microsecond
	pauseTime  = time.Millisecond
)

type ledgerHead struct {
	turnSteps, crowd        int64
	events, batch, period   int64
	keptConnections, warmUp int64
	port, start, turns      atomic.Int64
}

var (
	ledger *ledgerHead
	done   []atomic.Int64

	// Go does not show its monotonic clock, so this is one moment on both.
	epoch   time.Time
	epochNs int64
)

// findEpoch keeps the closest of a few readings, in case one is interrupted.
// It errs late, so no event is taken to be done before it was due.
func findEpoch() {
	const clockMonotonic = 1
	for best, i := time.Hour, 0; i < 10; i++ {
		var now syscall.Timespec
		before := time.Now()
		syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockMonotonic, uintptr(unsafe.Pointer(&now)), 0)
		if took := time.Since(before); took < best {
			best, epoch, epochNs = took, before, now.Nano()
		}
	}
}

func nowNs() int64 { return epochNs + int64(time.Since(epoch)) }

func dueTime(event int) int64 {
	return ledger.start.Load() + int64(event)/ledger.batch*ledger.period
}

func untilDue(event int) time.Duration { return time.Duration(dueTime(event) - nowNs()) }

func attachLedger() {
	var file syscall.Stat_t
	must(syscall.Fstat(ledgerFD, &file))
	memory, err := syscall.Mmap(ledgerFD, 0, int(file.Size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	must(err)
	ledger = (*ledgerHead)(unsafe.Pointer(&memory[0]))
	done = unsafe.Slice((*atomic.Int64)(unsafe.Pointer(&memory[unsafe.Sizeof(*ledger)])), ledger.events)
}

func lookUp[T any](table map[string]T, kind, name string) T {
	entry, found := table[name]
	if !found {
		must(fmt.Errorf("there is no %s %q", kind, name))
	}
	return entry
}

// cell: one foreground beside one background, until bench-observer kills the
// process. The foreground is running before the background starts.
func cell(foregroundName, backgroundName string) {
	findEpoch()
	attachLedger()
	startForeground(foregroundName)
	startBackground(backgroundName)
	time.Sleep(time.Hour)
}

// httpdBesideWorkers: httpd, beside four goroutines each of the loop, sleep and
// usleep backgrounds, with turns of 1 ms.
func httpdBesideWorkers(port int) {
	ledger = &ledgerHead{turnSteps: 1000 * stepsPerUs, crowd: 4}
	startBackground("loop")
	startBackground("sleep")
	startBackground("usleep")
	httpd(port)
}
