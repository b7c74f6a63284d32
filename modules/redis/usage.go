package redis

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/lastcall/lastcall/lifecycle"
)

// usage is a go-redis hook that counts commands in flight, a pipeline as one.
// The pools' statistics alone would miss pipelines, and commands that are
// dialling, queued for a connection or between retries.
type usage struct {
	pools  func() *redis.PoolStats
	onUse  func() // called before each command
	upkeep upkeep

	mu       sync.Mutex
	running  int64
	finished int64
	held     int64 // connections out of the pool when last looked at, while draining
	draining bool
	shut     bool // it was unused while draining, and lets no command through
}

func (u *usage) DialHook(next redis.DialHook) redis.DialHook { return next }

func (u *usage) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !isWork(cmd) {
			return next(ctx, cmd)
		}
		if !u.enter() {
			return redis.ErrClosed
		}
		defer u.leave()
		return next(ctx, cmd)
	}
}

func (u *usage) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if !hasWork(cmds) {
			return next(ctx, cmds)
		}
		if !u.enter() {
			for _, cmd := range cmds {
				cmd.SetErr(redis.ErrClosed)
			}
			return redis.ErrClosed
		}
		defer u.leave()
		return next(ctx, cmds)
	}
}

// isWork leaves out the commands that set up a connection. go-redis sends them
// through the hooks too, inside the command that needed the connection.
func isWork(cmd redis.Cmder) bool {
	switch cmd.Name() {
	case "hello", "auth", "client", "select", "readonly":
		return false
	}
	return true
}

func hasWork(cmds []redis.Cmder) bool { return slices.ContainsFunc(cmds, isWork) }

func (u *usage) enter() bool {
	u.onUse()
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.shut {
		u.running++
	}
	return !u.shut
}

// leave shuts the client as the last command ends. A loop of blocking reads
// leaves too short a gap for polling to find, and closing under its next read
// could drop an element that the server has already popped.
func (u *usage) leave() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.running--
	u.finished++
	if u.draining {
		u.shutIfUnused()
	}
}

// drained begins the drain if need be, and reports whether it is over.
func (u *usage) drained() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.draining = true
	u.shutIfUnused()
	return u.shut
}

// shutIfUnused also asks the pool, for what hooks cannot see: a Watch between
// two of its commands, and commands sent straight to a node of a cluster.
func (u *usage) shutIfUnused() {
	if u.shut {
		return
	}
	stats := u.pools()
	u.held = int64(stats.TotalConns) - int64(stats.IdleConns) - u.upkeep.running.Load()
	u.shut = u.running == 0 && u.held <= 0
}

func (u *usage) work() lifecycle.Work {
	u.mu.Lock()
	defer u.mu.Unlock()
	return lifecycle.Work{Running: max(u.running, u.held), Finished: u.finished}
}

// upkeep is a hook on a cluster's nodes. It counts the commands by which
// go-redis refreshes its map of the cluster in the background. They hold a
// connection, for long if the node is frozen, but are nobody's work.
type upkeep struct{ running atomic.Int64 }

func (u *upkeep) DialHook(next redis.DialHook) redis.DialHook { return next }

func (u *upkeep) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (u *upkeep) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if name := cmd.Name(); name == "cluster" || name == "command" {
			u.running.Add(1)
			defer u.running.Add(-1)
		}
		return next(ctx, cmd)
	}
}
