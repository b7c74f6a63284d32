package grpcserver_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/rpctest"
	"github.com/lastcall/lastcall/test/tier"
)

func TestACallerThatHoldsOneConnectionThroughAServiceMoves(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	ca, cert, key := apptest.Certs(t)
	trusting, err := config.TLS{CAFile: ca, ServerName: "localhost"}.Client()
	check(t, err)
	for name, c := range map[string]struct {
		server config.TLS
		caller credentials.TransportCredentials
	}{
		"plain": {config.TLS{}, insecure.NewCredentials()},
		"TLS":   {config.TLS{CertFile: cert, KeyFile: key}, credentials.NewTLS(trusting)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			secured := config.Adjust("grpc", func(cfg *grpcserver.Config) { cfg.TLS = c.server })
			var oldCalls atomic.Int64
			old, _ := serve(t, func(_ context.Context, text string) (string, error) { oldCalls.Add(1); return text, nil },
				secured, config.Set("shutdown.wait.quiet", "3s"), config.Set("shutdown.wait.max", "15s"))
			successor, _ := serve(t, echo, secured)

			// As a Kubernetes Service does, it chooses an instance for each new connection.
			conn, err := grpc.NewClient("passthrough:///service", grpc.WithTransportCredentials(c.caller),
				grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
					to := old
					if old.Container.Withdrawn() {
						to = successor
					}
					return new(net.Dialer).DialContext(ctx, "tcp", to.Container.Addr("grpc").String())
				}))
			check(t, err)
			defer conn.Close()

			var over atomic.Bool
			var callers sync.WaitGroup
			for _, size := range []int{10, 100_000} { // the larger answers span frames and writes
				callers.Go(func() {
					for text := strings.Repeat("x", size); !over.Load(); time.Sleep(10 * time.Millisecond) {
						if got, err := rpctest.Call(t.Context(), conn, text); err != nil || got != text {
							t.Errorf("a call of %d bytes: %v", size, err)
							return
						}
					}
				})
			}
			apptest.Eventually(t, "calls", func() bool { return oldCalls.Load() > 10 })
			report, err := old.Halt()
			over.Store(true)
			callers.Wait()
			if err != nil || len(report.Callers) != 1 || report.Callers[0].State != "left" || !strings.HasPrefix(report.Callers[0].Client, "grpc-go/") {
				t.Errorf("the stop: %v; its callers: %v", err, report.Callers)
			}
		})
	}
}

func TestAnOpenReflectionStreamEndsWithTheStop(t *testing.T) {
	t.Parallel()
	app, conn := serve(t, echo, config.Set("grpc.reflection", "true"))
	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	check(t, err)
	check(t, stream.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}}))
	_, err = stream.Recv()
	check(t, err)
	_, err = app.Halt()
	check(t, err)
	if _, err := stream.Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("the stream ended with %v", err)
	}
}
