package redis

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// This file judges whether sending a command again could make it take effect twice.

// commandTable is go-redis's copy of what Redis says of each command.
var commandTable = sync.OnceValue(redis.NewCommandMetadataResolver)

// harmless change nothing, but Redis marks only commands with keys as read-only.
var harmless = []string{"ping", "echo", "time", "info", "command", "asking", "watch", "cluster slots", "cluster shards", "cluster nodes", "cluster info"}

// isRead reports whether cmd may run any number of times. An unknown command may not.
func isRead(cmd redis.Cmder) bool {
	if cmd.NoRetry() { // such as a read that streams into the caller's writer
		return false
	}
	if slices.Contains(harmless, cmd.FullName()) {
		return true
	}
	policy := commandTable().GetCommandPolicy(context.Background(), cmd)
	return policy != nil && policy.IsReadOnly()
}

// isTransaction reports whether go-redis has put cmds between MULTI and EXEC.
func isTransaction(cmds []redis.Cmder) bool {
	if len(cmds) == 0 {
		return false
	}
	exec, ok := cmds[len(cmds)-1].(*redis.SliceCmd)
	return ok && exec.Name() == "exec"
}

// refusals are the answers by which a server turns a command away for now, without running it.
var refusals = []func(error) bool{
	redis.IsLoadingError, redis.IsReadOnlyError, redis.IsClusterDownError, redis.IsMasterDownError,
	redis.IsMaxClientsError, redis.IsNoReplicasError,
	// All the words, since a script that has run can answer with a TRYAGAIN of its own.
	func(err error) bool { return redis.HasErrorPrefix(err, "TRYAGAIN Multiple keys") },
}

func isRefusal(err error) bool {
	return slices.ContainsFunc(refusals, func(is func(error) bool) bool { return is(err) })
}

// isRedirect reports an answer after which a cluster's client sends the command
// elsewhere or, for HIMPORT, prepares the connection first. It has not run.
func isRedirect(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, ask := redis.IsAskError(err)
	return moved || ask || isAnswer(err) && strings.Contains(err.Error(), "no such fieldset")
}

func isAnswer(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// isBroken reports a connection that has ended or timed out.
func isBroken(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func failedAt(op string, err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == op
}

// An outcome is how one attempt at a command, a pipeline or a transaction ended.
type outcome struct {
	err error
	// helloLost means that a new connection broke while it was being set up.
	helloLost bool
}

// unsent reports whether the attempt failed before it had a live connection.
func (o outcome) unsent() bool {
	if o.err == nil || isAnswer(o.err) {
		return false
	}
	return o.helloLost || failedAt("dial", o.err) || errors.Is(o.err, errHungUp) ||
		errors.Is(o.err, redis.ErrPoolTimeout) || errors.Is(o.err, redis.ErrClosed) ||
		strings.Contains(o.err.Error(), "pipeline push drain") // go-redis's look at a connection before it writes
}

// passing reports whether another attempt could end better.
func (o outcome) passing() bool {
	return isRefusal(o.err) || isBroken(o.err) || errors.Is(o.err, redis.ErrPoolTimeout)
}

// commandRepeatable reports whether the command of a failed attempt may be sent again.
func (o outcome) commandRepeatable(cmd redis.Cmder) bool {
	// Redis runs no command of which it has only a part.
	return o.unsent() || failedAt("write", o.err) || isRefusal(o.err) || isRedirect(o.err) || isRead(cmd)
}

// pipelineRepeatable reports whether all the commands of a failed attempt may be sent again.
func (o outcome) pipelineRepeatable(cmds []redis.Cmder) bool {
	if o.unsent() {
		return true
	}
	if isTransaction(cmds) { // EXEC comes last, and any that arrives ends a WATCH.
		return failedAt("write", o.err)
	}
	return !slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool {
		return !isRefusal(cmd.Err()) && !isRedirect(cmd.Err()) && !isRead(cmd)
	})
}
