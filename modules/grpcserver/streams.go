package grpcserver

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errStopping = status.Error(codes.Unavailable, "the server is stopping")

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
