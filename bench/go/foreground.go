//go:build linux

package main

import (
	"context"
	"net"
	"runtime"
	"time"
)

// A foreground deals with the events of the ledger. The wait of each runs from
// when it was due, by the schedule in ../waiting/observer.c, so a stall counts
// against every event that it held up.
type foreground struct {
	prepare func() // before the schedule begins; may be nil
	run     func() // in a goroutine of its own
}

var foregrounds = map[string]foreground{
	// A goroutine sleeps until each millisecond.
	"sleep": {nil, sleeper},
	// The same, and then tells another over an unbuffered channel.
	"heartbeat": {prepareHeartbeat, heartbeat},
	// The same sleeper starts a goroutine for each event.
	"spawn": {nil, func() { forEachDue(func(event int) { go markDone(event) }) }},
	// Each event has a timer function, armed at the outset.
	"timers": {nil, timerFunctions},
	// The sleeper cancels a context that has a hook.
	"hook": {nil, func() { forEachDue(cancelWithHook) }},
	// A goroutine for each connection echoes the observer's requests, which
	// come on kept connections, or each on a new one.
	"echo":    {prepareServer, server},
	"connect": {prepareServer, server},
	// The sleeper is locked to its thread.
	"locked": {nil, locked},
	// The sleeper starts one job of 100 ms. Each event is a hundredth of it.
	"job": {nil, job},
	// The sleeper starts a job of 100 ms for each event.
	"jobs": {nil, func() { forEachDue(func(event int) { go workWhole(event) }) }},
	"none": {nil, sleeper},
}

func startForeground(name string) {
	f := lookUp(foregrounds, "foreground", name)
	running := make(chan struct{})
	go func() {
		if f.prepare != nil {
			f.prepare()
		}
		ledger.start.Store(nowNs() + ledger.warmUp)
		close(running)
		f.run()
	}()
	<-running
}

func markDone(event int) { done[event].Store(nowNs()) }

func markAllDone(first, end int) {
	for event := first; event < end; event++ {
		markDone(event)
	}
}

// keepSchedule sleeps until the next event is due, and then hands deal all that are.
func keepSchedule(deal func(first, end int)) {
	for first, end := 0, 0; first < len(done); first = end {
		time.Sleep(untilDue(first))
		for now := nowNs(); end < len(done) && dueTime(end) <= now; {
			end++
		}
		deal(first, end)
	}
}

func forEachDue(deal func(event int)) {
	keepSchedule(func(first, end int) {
		for event := first; event < end; event++ {
			deal(event)
		}
	})
}

func sleeper() { keepSchedule(markAllDone) }

func locked() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	sleeper()
}

var beats = make(chan int)

func prepareHeartbeat() {
	go func() {
		first := 0
		for end := range beats {
			markAllDone(first, end)
			first = end
		}
	}()
	time.Sleep(time.Millisecond) // so that it is waiting
}

func heartbeat() { keepSchedule(func(_, end int) { beats <- end }) }

func timerFunctions() {
	for event := range done {
		time.AfterFunc(untilDue(event), func() { markDone(event) })
	}
}

func cancelWithHook(event int) {
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() { markDone(event) })
	cancel()
}

var listener net.Listener

func acceptOne() {
	c, err := listener.Accept()
	must(err)
	go echoBack(c, make([]byte, 64))
}

func prepareServer() {
	var err error
	listener, err = net.Listen("tcp", "127.0.0.1:0")
	must(err)
	ledger.port.Store(int64(listener.Addr().(*net.TCPAddr).Port))
	for range ledger.keptConnections {
		acceptOne()
	}
	time.Sleep(time.Millisecond) // so that they are waiting
}

func server() {
	for {
		acceptOne()
	}
}

func job() {
	time.Sleep(untilDue(0))
	go func() {
		for piece := range done {
			work(1000 * stepsPerUs)
			markDone(piece)
		}
	}()
}

func workWhole(event int) {
	work(100_000 * stepsPerUs)
	markDone(event)
}
