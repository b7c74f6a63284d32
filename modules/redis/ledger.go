package redis

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A ledger lists the commands of one call to a cluster that must not be sent again.
//
// The loop in which a cluster's client follows redirects also resends after a
// broken connection, and no option parts the two. But each of its attempts
// passes a node's hooks, where the repeater holds back what is listed here.
type ledger struct {
	mu      sync.Mutex // The nodes of a pipeline are called side by side.
	settled map[any]error
}

type ledgerKey struct{}

// ledgerOf returns nil unless the call came through a cluster's client.
func ledgerOf(ctx context.Context) *ledger {
	l, _ := ctx.Value(ledgerKey{}).(*ledger)
	return l
}

// identity is cmd as a map's key. An app's own type of command may not be fit for one.
func identity(cmd redis.Cmder) any {
	if reflect.ValueOf(cmd).Comparable() {
		return cmd
	}
	return reflect.ValueOf(cmd.Args()).UnsafePointer()
}

func (l *ledger) settle(cmd redis.Cmder, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.settled == nil {
		l.settled = map[any]error{}
	}
	l.settled[identity(cmd)] = err
}

// failure returns the error with which cmd was settled, if any. l may be nil.
func (l *ledger) failure(cmd redis.Cmder) error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.settled[identity(cmd)]
}

func (l *ledger) unsettled(cmds []redis.Cmder) []redis.Cmder {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.settled) == 0 {
		return cmds
	}
	return slices.DeleteFunc(slices.Clone(cmds), func(cmd redis.Cmder) bool {
		_, settled := l.settled[identity(cmd)]
		return settled
	})
}

// send makes one attempt at a node's share of a pipeline. If a write may have
// run, the whole share is settled but for redirects: to repeat the rest would
// change their order.
func (l *ledger) send(ctx context.Context, cmds []redis.Cmder, next redis.ProcessPipelineHook) error {
	if isTransaction(cmds) { // The cluster's client repeats one only if EXEC has not run it.
		return sendAfresh(ctx, cmds, next)
	}
	cmds = l.unsettled(cmds)
	if len(cmds) == 0 {
		return nil
	}
	o := attempt(ctx, func(ctx context.Context) error { return sendAfresh(ctx, cmds, next) })
	if o.err != nil && !o.pipelineRepeatable(cmds) {
		for _, cmd := range cmds {
			if !isRedirect(cmd.Err()) {
				l.settle(cmd, cmd.Err())
			}
		}
	}
	return o.err
}

// ledgerKeeper is a hook on a cluster's client. It gives each call a ledger.
type ledgerKeeper struct{}

func (ledgerKeeper) DialHook(next redis.DialHook) redis.DialHook { return next }

func (ledgerKeeper) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return next(context.WithValue(ctx, ledgerKey{}, &ledger{}), cmd)
	}
}

func (ledgerKeeper) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return next(context.WithValue(ctx, ledgerKey{}, &ledger{}), cmds)
	}
}
