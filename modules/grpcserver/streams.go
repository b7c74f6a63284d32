package grpcserver

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errStopping = status.Error(codes.Unavailable, "the server is stopping")

// isStandard reports whether the method is one of health or reflection, whoever
// has registered them. Their calls are not traffic, and their streams never end
// by themselves.
func isStandard(method string) bool {
	return strings.HasPrefix(method, "/grpc.health.v1.Health/") || strings.HasPrefix(method, "/grpc.reflection.")
}

type stream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s stream) Context() context.Context { return s.ctx }

// An interruptible stream stops receiving when its context ends. Reflection
// waits for its next request, and does not look at the context.
type interruptible struct{ stream }

func (s interruptible) RecvMsg(m any) error {
	received := make(chan error, 1)
	go func() { received <- s.ServerStream.RecvMsg(m) }() // it ends with the call, at the latest
	select {
	case err := <-received:
		return err
	case <-s.ctx.Done():
		return errStopping
	}
}
