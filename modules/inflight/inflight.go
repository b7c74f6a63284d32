// Package inflight counts the calls that a step has to finish. A server or a client
// of your own puts each call between [Gate.Enter] and [Gate.Leave], and gives its
// hook [Gate.Close] for the stop, [Gate.Abandon] for Force and [Gate.Work] for Work.
package inflight

import (
	"sync"
	"sync/atomic"

	"github.com/lastcall/lastcall/lifecycle"
)

// A Gate admits calls until it is closed. It is safe for concurrent use.
type Gate struct {
	running, finished, failed, abandoned atomic.Int64

	closed   atomic.Bool
	idle     chan struct{}
	markIdle func() // closes idle, once closed is set and nothing is running
}

// New returns an open gate.
func New() *Gate {
	g := &Gate{idle: make(chan struct{})}
	g.markIdle = sync.OnceFunc(func() { close(g.idle) })
	return g
}

// Enter reports whether a call may begin. If so, it must end with Leave or Fail.
func (g *Gate) Enter() bool {
	if g.running.Add(1); g.closed.Load() {
		g.release()
		return false
	}
	return true
}

// Leave ends a call.
func (g *Gate) Leave() {
	g.finished.Add(1)
	g.release()
}

// Fail ends a call that has panicked.
func (g *Gate) Fail() {
	g.failed.Add(1)
	g.release()
}

func (g *Gate) release() {
	if g.running.Add(-1) == 0 && g.closed.Load() {
		g.markIdle()
	}
}

// Close admits no further call, and returns when none is running.
func (g *Gate) Close() {
	if g.closed.Store(true); g.running.Load() == 0 {
		g.markIdle()
	}
	<-g.idle
}

// Abandon admits no further call, and counts those that are running as given up.
func (g *Gate) Abandon() {
	g.closed.Store(true)
	g.abandoned.Store(g.running.Load())
}

// Work is for [lifecycle.Hook].
func (g *Gate) Work() lifecycle.Work {
	return lifecycle.Work{Running: g.running.Load(), Finished: g.finished.Load(), Failed: g.failed.Load(), Abandoned: g.abandoned.Load()}
}
