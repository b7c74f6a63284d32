package together

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/rpctest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/sqldb"
)

func scrape(t *testing.T, app *apptest.App) string {
	resp, err := http.Get("http://" + app.Container.Addr("admin").String() + "/metrics")
	apptest.Check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	apptest.Check(t, err)
	return string(body)
}

// awaitMetrics takes patterns, in which * stands for any labels.
func awaitMetrics(t *testing.T, app *apptest.App, lines ...string) {
	t.Helper()
	for _, line := range lines {
		pattern := regexp.MustCompile("(?m)^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\*`, ".*") + "$")
		apptest.Eventually(t, line, func() bool { return pattern.MatchString(scrape(t, app)) })
	}
}

func send(t *testing.T, with *http.Client, method, url string) {
	req, err := http.NewRequest(method, url, nil)
	apptest.Check(t, err)
	if resp, err := with.Do(req); err == nil {
		resp.Body.Close()
	}
}

func TestServersAndClientsAreMeasuredByRouteAndMethod(t *testing.T) {
	server := apptest.Start(t, admin.Module(), httpserver.Module(), grpcserver.Module(),
		fx.Supply([]grpc.ServerOption{grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return status.Error(codes.NotFound, "") })}),
		rpctest.Serve(func(_ context.Context, text string) (string, error) {
			if text == "bad" {
				panic(text)
			}
			return "", nil
		}),
		fx.Provide(func(mux *http.ServeMux) http.Handler { // middleware, which hides the mux's pattern
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { mux.ServeHTTP(w, r.Clone(r.Context())) })
		}),
		fx.Invoke(func(mux *http.ServeMux) {
			mux.HandleFunc("GET /orders/{id}", func(http.ResponseWriter, *http.Request) {})
			mux.HandleFunc("/tree/{id}/", func(http.ResponseWriter, *http.Request) {})
			mux.HandleFunc("POST /fails", func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusEarlyHints)
				w.WriteHeader(http.StatusBadGateway)
			})
			mux.HandleFunc("POST /panics", func(http.ResponseWriter, *http.Request) { panic("boom") })
		}))
	var to struct {
		fx.In
		HTTP *http.Client     `name:"web"`
		GRPC *grpc.ClientConn `name:"rpc"`
	}
	calling := apptest.Start(t, admin.Module(), client.Module("web"), client.Module("rpc"), fx.Populate(&to),
		config.Set("client.web.addrs", server.Container.Addr("http").String()), config.Set("client.rpc.addrs", server.Container.Addr("grpc").String()))
	for i := range 20 {
		send(t, to.HTTP, "GET", fmt.Sprint("http://web/orders/", i))
		send(t, to.HTTP, fmt.Sprint("MADEUP", i), fmt.Sprint("http://web/madeup", i))
		send(t, to.HTTP, "GET", fmt.Sprint("http://web/tree/madeup", i))
		conn, err := net.Dial("tcp", server.Container.Addr("http").String())
		apptest.Check(t, err)
		fmt.Fprintf(conn, "CONNECT /tree/madeup%d HTTP/1.0\r\n\r\n", i)
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
		_ = to.GRPC.Invoke(t.Context(), fmt.Sprint("/madeup.Service/M", i), new(emptypb.Empty), new(emptypb.Empty))
	}
	send(t, to.HTTP, "POST", "http://web/fails")
	send(t, to.HTTP, "POST", "http://web/panics")
	for _, text := range []string{"good", "bad"} {
		_, _ = rpctest.Call(t.Context(), to.GRPC, text)
	}
	awaitMetrics(t, server,
		`http_server_request_duration_seconds_count{error_type="",http_request_method="GET",http_response_status_code="200",http_route="/orders/{id}",step="http"} 20`,
		`http_server_request_duration_seconds_count{*method="_OTHER",http_response_status_code="404",http_route=""*} 20`,
		`http_server_request_duration_seconds_count{error_type="502",*code="502",http_route="/fails"*} 1`,
		`http_server_request_duration_seconds_count{error_type="panic",*http_route="/panics"*} 1`,
		`rpc_server_call_duration_seconds_count{error_type="",rpc_method="`+rpctest.Method+`",rpc_response_status_code="OK"*} 1`,
		`rpc_server_call_duration_seconds_count{error_type="INTERNAL"*} 1`,
		`rpc_server_call_duration_seconds_count{error_type="",rpc_method="_OTHER",rpc_response_status_code="NOT_FOUND"*} 20`)
	if got := scrape(t, server); strings.Contains(strings.ToLower(got), "madeup") {
		t.Errorf("a caller has made up a label:\n%s", got)
	}
	awaitMetrics(t, calling,
		`http_client_request_duration_seconds_count{error_type="502",http_request_method="POST",*server_address="web"} 1`,
		`http_client_request_duration_seconds_count{error_type="_OTHER",http_request_method="POST",*} 1`,
		`rpc_client_call_duration_seconds_count{error_type="INTERNAL",*server_address="rpc"} 1`)
}

func TestRoutesThatAnAppNamesAfterRequestsAreBounded(t *testing.T) {
	app := apptest.Start(t, admin.Module(), httpserver.Module(), fx.Provide(func() http.Handler {
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { r.Pattern = r.URL.Path })
	}))
	send(t, http.DefaultClient, "GET", "http://"+app.Container.Addr("http").String()+"/%ff")
	for i := range 2100 {
		send(t, http.DefaultClient, "GET", fmt.Sprint("http://", app.Container.Addr("http"), "/", i))
	}
	awaitMetrics(t, app, `http_server_request_duration_seconds_count{*http_route="_OTHER"*} 101`)
}

func TestTheAppsOwnRegistryKeepsItsMetrics(t *testing.T) {
	own := prometheus.NewRegistry()
	own.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "lastcall_withdrawn", Help: "Mine."}))
	app := apptest.Start(t, admin.Module(), fx.Supply(own))
	if got := scrape(t, app); !strings.Contains(got, "lastcall_withdrawn Mine.") || strings.Count(got, "\nlastcall_withdrawn") != 1 || !strings.Contains(got, "lastcall_state") {
		t.Error(got)
	}
}

func TestAConsumerThatIsStuckOnOneMessageShowsItsLag(t *testing.T) {
	topic, mended := "stuck-"+rand.Text(), make(chan struct{})
	var producer *kafka.Producer
	app := apptest.Start(t, admin.Module(), kafka.Module(), devstack.ForTest(t, devstack.Kafka).Option(), fx.Populate(&producer),
		config.Set("kafka.consumer.c.group", topic), config.Set("kafka.consumer.c.dead_letter_topic", topic+".dead"),
		fx.Invoke(func(cs *kafka.Consumers) error {
			return cs.Add(kafka.Subscription{Name: "c", Topics: []string{topic}, Handler: func(_ context.Context, msg *sarama.ConsumerMessage) error {
				if <-mended; msg.Offset == 0 {
					return kafka.Permanent(errors.New("unreadable"))
				}
				return nil
			}})
		}))
	for range 2 { // the second half comes once nothing is fetched any more
		for range 1000 {
			apptest.Check(t, producer.Enqueue(t.Context(), &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder("k"), Value: sarama.StringEncoder("v")}))
		}
		awaitMetrics(t, app, `lastcall_kafka_lag{*} *000`)
	}
	awaitMetrics(t, app, `lastcall_kafka_lag{group="`+topic+`",partition="*",step="kafka.consumer.c",topic="`+topic+`"} 2000`)
	apptest.Eventually(t, "the partition's stall", func() bool {
		return regexp.MustCompile(`lastcall_kafka_stalled_seconds.*\} [1-9]`).MatchString(scrape(t, app))
	})
	close(mended)
	awaitMetrics(t, app, `messaging_process_duration_seconds_count{error_type="",*} 1999`, `lastcall_kafka_failures_total{*} 1`, `lastcall_kafka_dead_letters_total{*} 1`)
	apptest.Eventually(t, "no lag", func() bool { return !regexp.MustCompile(`lastcall_kafka_lag.*\} [1-9]`).MatchString(scrape(t, app)) })
}

func TestPoolsOfConnectionsAreMeasured(t *testing.T) {
	var db *sql.DB
	app := apptest.Start(t, admin.Module(), sqldb.Module(), redis.Module(), devstack.ForTest(t, devstack.SQL, devstack.Redis).Option(), fx.Populate(&db), config.Set("sql.max_open", "1"))
	conn, err := db.Conn(t.Context())
	apptest.Check(t, err)
	waited := make(chan error)
	go func() { waited <- db.PingContext(t.Context()) }()
	awaitMetrics(t, app, `db_client_connection_count{*name="sql",*state="used"} 1`, `db_client_connection_max{*name="sql"} 1`,
		`lastcall_connection_waits_total{*name="sql"} 1`, `db_client_connection_count{*name="redis",*state="idle"} 1`)
	apptest.Check(t, errors.Join(conn.Close(), <-waited))
}
