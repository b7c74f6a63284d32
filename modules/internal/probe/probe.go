// Package probe checks, for a bounded time, that a backend answers at start.
package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Check describes how to ask one backend whether it is there.
type Check struct {
	// Backend names it in errors and logs, as in "postgres at db:5432".
	Backend string
	// Key is the backend's section of the settings, which has a start_timeout.
	Key string
	// Timeout covers all attempts together.
	Timeout time.Duration
	// Ping makes one attempt. It may outlive Run if it ignores its context, so
	// the caller closes the client when Run fails.
	Ping func(context.Context) error
	// Permanent reports whether waiting cannot cure an error, such as a wrong
	// password. A failed TLS negotiation is always permanent.
	Permanent func(error) bool
	// Cause is optional. It may explain why no attempt ended in time.
	Cause func() error
}

// Run pings until the backend answers, an error is permanent, the timeout
// passes or ctx ends. Its error names the backend and the last cause seen.
func (c Check) Run(ctx context.Context, log *slog.Logger) error {
	limited, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	deadline, _ := limited.Deadline() // A socket can time out just before the context does.

	// A frozen server, or a library's own retries, can make one attempt long.
	slow := time.AfterFunc(time.Second, func() { log.Warn("waiting for "+c.Backend, "limit", c.Timeout) })
	defer slow.Stop()

	var cause, refusal error
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval = 50*time.Millisecond, time.Second
	_, err := backoff.Retry(limited, func() (struct{}, error) {
		err := c.attempt(limited)
		switch {
		case err == nil:
		case limited.Err() != nil || !time.Now().Before(deadline):
			// An attempt that was cut short says nothing about the cause.
		case isTLS(err) || c.Permanent(err):
			refusal = err
			err = backoff.Permanent(err)
		default:
			if cause == nil {
				slow.Stop()
				log.Warn("waiting for "+c.Backend+"; retrying", "error", err, "limit", c.Timeout)
			}
			cause = err
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pause), backoff.WithMaxElapsedTime(0))

	if cause == nil && c.Cause != nil {
		cause = c.Cause()
	}
	if cause == nil {
		cause = errors.New("no answer")
	}
	switch {
	case err == nil:
		return nil
	case refusal != nil:
		return fmt.Errorf("cannot use %s; check the settings under %s: %w", c.Backend, c.Key, refusal)
	case ctx.Err() != nil:
		return fmt.Errorf("%w while waiting for %s: %w", ctx.Err(), c.Backend, cause)
	default:
		return fmt.Errorf("cannot reach %s within %s (%s.start_timeout): %w", c.Backend, c.Timeout, c.Key, cause)
	}
}

// attempt does not wait for Ping once ctx ends: cancelling a context does not
// interrupt a read in go-redis.
func (c Check) attempt(ctx context.Context) error {
	done := make(chan error, 1)
	go func() { done <- c.Ping(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// isTLS reports whether we refused the peer's certificate, the peer does not
// speak TLS, or it sent an alert (which crypto/tls calls a "remote error").
func isTLS(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	return untrusted || notTLS || op != nil && op.Op == "remote error"
}
