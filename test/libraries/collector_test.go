package libraries

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"
	goredis "github.com/redis/go-redis/v9"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.uber.org/fx"
	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/logging"
	"github.com/lastcall/lastcall/modules/outbox"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/sqldb"
	"github.com/lastcall/lastcall/modules/telemetry"
	"github.com/lastcall/lastcall/modules/workerpool"
)

type frontParts struct {
	fx.In
	Mux  *http.ServeMux
	HTTP *http.Client     `name:"web"`
	GRPC *grpc.ClientConn `name:"rpc"`
}

type back struct {
	pb.UnimplementedTestServiceServer
	parts backParts
}

type backParts struct {
	fx.In
	Mux    *http.ServeMux
	Server *grpc.Server
	Pool   *workerpool.Pool `name:"biz"`
	DB     *sql.DB
	Outbox *outbox.Outbox
}

func (b back) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	return new(pb.Empty), b.parts.Pool.Submit(ctx, func(ctx context.Context) error {
		tx, err := b.parts.DB.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		return errors.Join(b.parts.Outbox.Add(ctx, tx, &sarama.ProducerMessage{Topic: "placed"}), tx.Commit())
	})
}

var services = map[string]fx.Option{
	"front": fx.Options(client.Module("web"), client.Module("rpc"), fx.Invoke(func(p frontParts) {
		p.Mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
			fmt.Println("entered")
			<-lifecycle.Stopping(r.Context())
			req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://web/stock", nil)
			if resp, err := p.HTTP.Do(req); err == nil {
				resp.Body.Close()
			}
			_, err := pb.NewTestServiceClient(p.GRPC).EmptyCall(r.Context(), new(pb.Empty))
			fmt.Fprint(w, err)
		})
	})),
	"back": fx.Options(grpcserver.Module(), workerpool.Module("biz"), sqldb.Module(), kafka.Module(), outbox.Module(), fx.Invoke(func(p backParts) {
		p.Mux.HandleFunc("GET /stock", teapot)
		pb.RegisterTestServiceServer(p.Server, back{parts: p})
	})),
	"consumer": fx.Options(kafka.Module(), redis.Module(), fx.Invoke(func(cs *kafka.Consumers, cache goredis.UniversalClient) error {
		return cs.Add(kafka.Subscription{Name: "c", Topics: []string{"placed"}, Handler: func(ctx context.Context, _ *sarama.ConsumerMessage) error {
			defer slog.InfoContext(ctx, "handled")
			return cache.Incr(ctx, "placed").Err()
		}})
	})),
	"plain": fx.Options(),
}

func TestMain(m *testing.M) {
	if name := os.Getenv("OTEL_SERVICE_NAME"); os.Getenv("TEST_SERVICE") != "" {
		fx.New(lifecycle.Module(), logging.Module(), admin.Module(), telemetry.Module(), httpserver.Module(), services[name]).Run()
		return
	}
	m.Run()
}

// A service is the test binary as one of the services.
type service struct {
	t      *testing.T
	cmd    *exec.Cmd
	report string

	mu  sync.Mutex
	out bytes.Buffer
}

func (s *service) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Write(p)
}

func startService(t *testing.T, name string, env ...string) *service {
	s := &service{t: t, cmd: exec.CommandContext(t.Context(), os.Args[0]), report: filepath.Join(t.TempDir(), "report.json")}
	s.cmd.Stdout, s.cmd.Stderr = s, s
	s.cmd.Env = append(slices.Clip(env), "TEST_SERVICE=1", "OTEL_SERVICE_NAME="+name, "LASTCALL_SHUTDOWN_REPORT="+s.report, "LASTCALL_HTTP_ADDR=127.0.0.1:0",
		"LASTCALL_ADMIN_ADDR=127.0.0.1:0", "LASTCALL_SHUTDOWN_WAIT_MIN=0s", "LASTCALL_SHUTDOWN_WAIT_MAX=0s",
		"OTEL_BSP_SCHEDULE_DELAY=600000") // so that only the stop's flush exports
	check(t, s.cmd.Start())
	s.await("msg=(started)")
	return s
}

// await returns the pattern's submatch in the output.
func (s *service) await(pattern string) string {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		s.mu.Lock()
		out := s.out.String()
		s.mu.Unlock()
		if m := regexp.MustCompile(pattern).FindStringSubmatch(out); m != nil {
			return m[1]
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("no %s in:\n%s", pattern, out)
		}
	}
}

func (s *service) stop() (report lifecycle.Report) {
	check(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
	if err := s.cmd.Wait(); err != nil {
		s.t.Fatalf("%v:\n%s", err, &s.out)
	}
	data, err := os.ReadFile(s.report)
	check(s.t, errors.Join(err, json.Unmarshal(data, &report)))
	return report
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

type span struct{ name, trace, parent string }

// startCollector runs the OpenTelemetry Collector's own receiver. spans gives them by id, named SERVICE: SPAN.
func startCollector(t *testing.T) (overHTTP, overGRPC string, spans func() map[string]span) {
	first, second := listen(t), listen(t)
	overHTTP, overGRPC = first.Addr().String(), second.Addr().String()
	var mu sync.Mutex
	all := map[string]span{}
	sink, err := consumer.NewTraces(func(_ context.Context, traces ptrace.Traces) error {
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range traces.ResourceSpans().All() {
			service, _ := resource.Resource().Attributes().Get("service.name")
			for _, scope := range resource.ScopeSpans().All() {
				for _, s := range scope.Spans().All() {
					all[s.SpanID().String()] = span{service.Str() + ": " + s.Name(), s.TraceID().String(), s.ParentSpanID().String()}
				}
			}
		}
		return nil
	})
	check(t, err)
	factory := otlpreceiver.NewFactory()
	cfg := factory.CreateDefaultConfig()
	check(t, confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": overHTTP, "protocols::grpc::endpoint": overGRPC}).Unmarshal(cfg))
	receiver, err := factory.CreateTraces(t.Context(), receivertest.NewNopSettings(factory.Type()), cfg, sink)
	check(t, errors.Join(err, first.Close(), second.Close()))
	check(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { check(t, receiver.Shutdown(context.Background())) })
	return overHTTP, overGRPC, func() map[string]span {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(all)
	}
}

func TestOneTraceFollowsTheLastRequestThroughTwoServicesAndAConsumer(t *testing.T) {
	overHTTP, overGRPC, received := startCollector(t)
	env := append(devstack.ForTest(t, devstack.Kafka, devstack.SQL, devstack.Redis).Env(), "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+overHTTP, "LASTCALL_TELEMETRY_FLUSH_TIMEOUT=20s")
	consumer := startService(t, "consumer", env...)
	back := startService(t, "back", append(env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+overGRPC, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")...)
	front := startService(t, "front", append(env,
		"LASTCALL_CLIENT_WEB_ADDRS="+back.await(`serving HTTP" addr=(\S+)`), "LASTCALL_CLIENT_RPC_ADDRS="+back.await(`serving gRPC" addr=(\S+)`))...)
	get(t, "http://"+front.await(`serving HTTP" addr=(\S+)`)+"/caf%E9") // not UTF-8, which protobuf refuses
	var calling sync.WaitGroup
	calling.Go(func() { get(t, "http://"+front.await(`serving HTTP" addr=(\S+)`)+"/orders/7") })
	front.await("(entered)")
	front.stop()
	calling.Wait()
	trace := consumer.await(`msg=handled trace_id=(\w+)`)
	back.stop()
	consumer.stop()

	spans := received()
	var paths []string
	for _, s := range spans {
		path := s.name
		for parent, ok := spans[s.parent]; ok; parent, ok = spans[parent.parent] {
			path = parent.name + " > " + path
		}
		if s.trace == trace || strings.Contains(path, ": stop") {
			paths = append(paths, path)
		}
	}
	const request, call = "front: GET /orders/{id}", "grpc.testing.TestService/EmptyCall"
	const stored = request + " > front: " + call + " > back: " + call + " > back: pool.biz > back: create placed"
	for _, want := range []string{
		request + " > front: GET web > back: GET /stock",
		stored + " > back: INSERT",
		stored + " > consumer: process placed > consumer: INCR",
		"front: stop > front: stop http", "back: stop > back: stop sql",
	} {
		if !slices.Contains(paths, want) {
			t.Errorf("no %s among:\n%s", want, strings.Join(paths, "\n"))
		}
	}
}

func TestADeadCollectorLeavesTheStopCleanAndDoesNotUseUpItsTime(t *testing.T) {
	gone, frozen := listen(t), listen(t)
	check(t, gone.Close())
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		for addr, limit := range map[net.Addr]string{gone.Addr(): "1h", frozen.Addr(): "200ms"} { // only a frozen one is waited for
			s := startService(t, "plain", "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+addr.String(), "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "LASTCALL_TELEMETRY_FLUSH_TIMEOUT="+limit)
			get(t, "http://"+s.await(`serving HTTP" addr=(\S+)`)+"/")
			step, _ := s.stop().Step("telemetry")
			t.Log(protocol, limit, step.Duration)
			s.await(`last traces were not exported" error=".*(` + map[string]string{"1h": "refused", "200ms": "deadline"}[limit] + ")")
		}
	}
}
