package telemetry_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	goredis "github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
	"github.com/lastcall/lastcall/modules/telemetry"
)

func Example() {
	price := func(ctx context.Context) {
		ctx, span := otel.Tracer("shop").Start(ctx, "price the order")
		defer span.End()
		slog.InfoContext(ctx, "pricing") // has the trace's id
	}
	price(context.Background())
}

const traceID = "0af7651916cd43dd8448eb211c80319c"

func call(t *testing.T, app *apptest.App, contentType string, body io.Reader) {
	req, err := http.NewRequest(http.MethodPost, "http://"+app.Container.Addr("http").String()+"/orders/7", body)
	apptest.Check(t, err)
	req.Header.Set("Traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
	req.Header.Set("Content-Type", contentType)
	resp, err := http.DefaultClient.Do(req)
	apptest.Check(t, err)
	resp.Body.Close()
}

func TestWithoutAnEndpointACallersTraceIsPassedOn(t *testing.T) {
	seen := make(chan string, 3)
	next := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header.Get("Traceparent") }))
	defer next.Close()
	topic := "traced-" + rand.Text()
	app := apptest.Start(t, telemetry.Module(), httpserver.Module(), kafka.Module(), client.Module("next"), devstack.ForTest(t, devstack.Kafka).Option(),
		config.Set("client.next.addrs", next.Listener.Addr().String()), config.Set("kafka.consumer.c.group", topic),
		fx.Invoke(fx.Annotate(func(c *http.Client, mux *http.ServeMux, p *kafka.Producer, cs *kafka.Consumers) error {
			mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) {
				msg := &sarama.ProducerMessage{Topic: topic, Offset: -1}
				if err := p.Send(r.Context(), msg); err != nil || msg.Headers != nil || msg.Offset != 0 {
					t.Errorf("sent %+v: %v", msg, err)
				}
			})
			return cs.Add(kafka.Subscription{Name: "c", Topics: []string{topic}, Handler: func(ctx context.Context, _ *sarama.ConsumerMessage) error {
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://next/", nil)
				resp, err := c.Do(req)
				if err != nil {
					return err
				}
				return resp.Body.Close()
			}})
		}, fx.ParamTags(`name:"next"`))))
	call(t, app, "", nil)
	if got := <-seen; !strings.Contains(got, traceID) {
		t.Errorf("got the traceparent %q", got)
	}
}

func TestTheAppsOwnProviderGetsTheSpansAndNoData(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
	uploads := t.TempDir()
	stack := devstack.ForTest(t, devstack.SQL, devstack.Redis)
	t.Setenv("TMPDIR", uploads)
	recorder, global := tracetest.NewSpanRecorder(), otel.GetTracerProvider()
	app := apptest.Start(t, telemetry.Module(), httpserver.Module(), sqldb.Module(), redis.Module(), stack.Option(),
		fx.Supply(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))),
		fx.Invoke(func(mux *http.ServeMux, db *sql.DB, cache goredis.UniversalClient) {
			mux.HandleFunc("POST /orders/{id}", func(_ http.ResponseWriter, r *http.Request) {
				_, err := db.ExecContext(r.Context(), "-- name: Check\nselect 'hunter2'")
				if err := errors.Join(err, r.ParseMultipartForm(1)); err != nil {
					t.Error(err)
				}
				cache.Get(r.Context(), "hunter2")
			})
		}))
	var form bytes.Buffer
	w := multipart.NewWriter(&form)
	file, _ := w.CreateFormFile("f", "f")
	fmt.Fprint(file, "more than a byte")
	apptest.Check(t, w.Close())
	call(t, app, w.FormDataContentType(), &form)
	_, err := app.Halt()
	apptest.Check(t, err)

	var names []string
	for _, span := range recorder.Ended() {
		if span.SpanContext().TraceID().String() == traceID {
			names = append(names, span.Name())
		} else if !strings.HasPrefix(span.Name(), "stop") {
			t.Errorf("%s belongs to no request", span.Name())
		}
		if text := fmt.Sprint(span.Attributes(), span.Status()); strings.Contains(text, "hunter2") || strings.Contains(text, "Error") {
			t.Errorf("%s has %s", span.Name(), text)
		}
	}
	if want := []string{"SELECT", "GET", "POST /orders/{id}"}; !slices.Equal(names, want) {
		t.Errorf("got the spans %q, want %q", names, want)
	}
	if left, _ := os.ReadDir(uploads); len(left) > 0 || otel.GetTracerProvider() != global {
		t.Errorf("uploads left: %v; the global provider: %T", left, otel.GetTracerProvider())
	}
}

func TestVariablesThatWouldExportElsewhereFailTheStart(t *testing.T) {
	for variable, value := range map[string]string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "collector:4318", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/xml", "OTEL_TRACES_EXPORTER": "zipkin", "OTEL_EXPORTER_OTLP_HEADERS": "Authorization: Bearer x"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
			t.Setenv(variable, value)
			apptest.WantError(t, apptest.New(t, telemetry.Module()).Start(t.Context()), variable+" is ")
		})
	}
}

func TestARefusedUploadIsAnsweredAndAQueryIsNotExported(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	server := apptest.Start(t, telemetry.Module(), httpserver.Module(), fx.Supply(sdk.NewTracerProvider()), fx.Invoke(func(mux *http.ServeMux) {
		mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, strings.Repeat("no", 4096), http.StatusUnauthorized)
		})
	}))
	addr := server.Container.Addr("http").String()
	conn, err := net.Dial("tcp", addr)
	apptest.Check(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")
	apptest.Check(t, conn.SetDeadline(time.Now().Add(10*time.Second)))
	if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, "401") {
		t.Errorf("got %q, %v", line, err)
	}

	var c *http.Client
	apptest.Start(t, telemetry.Module(), client.Module("next"), config.Set("client.next.addrs", addr),
		fx.Supply(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))), fx.Populate(fx.Annotate(&c, fx.ParamTags(`name:"next"`))))
	resp, err := c.Get("http://next/ok?access_token=hunter2")
	apptest.Check(t, err)
	resp.Body.Close()
	if got := fmt.Sprint(recorder.Ended()[0].Attributes()); strings.Contains(got, "hunter2") || !strings.Contains(got, "http://next/ok") {
		t.Error(got)
	}
}
