package probe_test

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/modules/internal/probe"
)

var (
	errDown    = errors.New("connection refused")
	errRefused = errors.New("wrong password")
	errHang    = errors.New("hang, whatever the context says")
)

func TestRun(t *testing.T) {
	for name, c := range map[string]struct {
		answers  []error // the last repeats
		cancelAt time.Duration
		attempts int // 0: not checked
		took     time.Duration
		want     string
	}{
		"retries until the backend answers": {answers: []error{errDown, errDown, nil}, attempts: 3},
		"gives up at the timeout": {
			answers: []error{errDown}, took: 10 * time.Second,
			want: "cannot reach db at host:1 within 10s (sql.start_timeout): connection refused",
		},
		"does not retry a refusal": {
			answers: []error{errRefused}, attempts: 1,
			want: "cannot use db at host:1; check the settings under sql: wrong password",
		},
		"does not retry a bad certificate": {
			answers: []error{&tls.CertificateVerificationError{Err: errors.New("expired")}}, attempts: 1, want: "expired",
		},
		"leaves an attempt that hangs":  {answers: []error{errHang}, took: 10 * time.Second, want: "no answer"},
		"keeps the cause before a hang": {answers: []error{errDown, errHang}, took: 10 * time.Second, want: "connection refused"},
		"ends with the start": {
			answers: []error{errDown}, cancelAt: time.Second, took: time.Second,
			want: "context canceled while waiting for db at host:1: connection refused",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if c.cancelAt > 0 {
					time.AfterFunc(c.cancelAt, cancel)
				}
				attempts := make(chan struct{}, 100)
				began := time.Now()
				err := probe.Check{
					Backend: "db at host:1", Key: "sql", Timeout: 10 * time.Second,
					Permanent: func(err error) bool { return errors.Is(err, errRefused) },
					Ping: func(context.Context) error {
						attempts <- struct{}{}
						err := c.answers[min(len(attempts), len(c.answers))-1]
						if errors.Is(err, errHang) {
							<-t.Context().Done()
						}
						return err
					},
				}.Run(ctx, slog.New(slog.DiscardHandler))

				if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
					t.Errorf("error = %v, want %q", err, c.want)
				}
				if c.attempts > 0 && len(attempts) != c.attempts {
					t.Errorf("%d attempts, want %d", len(attempts), c.attempts)
				}
				if took := time.Since(began); c.took > 0 && took != c.took {
					t.Errorf("took %s, want %s", took, c.took)
				}
			})
		})
	}
}
