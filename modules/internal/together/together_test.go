// Package together tests all the modules in one service.
package together

import (
	"bufio"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"
	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/fx"
	"pgregory.net/rapid"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/mysql"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
	_ "github.com/lastcall/lastcall/modules/sqldb/sqlite"
	"github.com/lastcall/lastcall/modules/workerpool"
	"github.com/lastcall/lastcall/test/tier"
)

const nameVariable = "TEST_SERVICE_NAME"

func TestMain(m *testing.M) {
	if name := os.Getenv(nameVariable); name != "" {
		fx.New(fx.NopLogger, lifecycle.Module(), fx.Options(service(name, printLine)...)).Run()
		return
	}
	if err := flag.Set("rapid.seed", "1"); err != nil { // the command line can still choose another
		panic(err)
	}
	m.Run()
}

func printLine(line string) { fmt.Println(line) }

func modules() []fx.Option {
	return []fx.Option{
		admin.Module(), httpserver.Module(), nacos.Module(), workerpool.Module("biz"), workerpool.Module("mail"),
		kafka.Module(), sqldb.Module(), redis.Module(),
	}
}

type parts struct {
	fx.In
	Container *lifecycle.Container
	Mux       *http.ServeMux
	Pool      *workerpool.Pool `name:"biz"`
	Producer  *kafka.Producer
	Consumers *kafka.Consumers
	DB        *sql.DB
	Redis     goredis.UniversalClient
}

// service sends a message for POST /send, and says "handled" once that has
// come back and both stores have answered. POST /stick never returns.
func service(name string, say func(string)) []fx.Option {
	return append(modules(), config.Set("nacos.service", name), fx.Invoke(func(p parts) error {
		p.Mux.HandleFunc("POST /send", func(w http.ResponseWriter, r *http.Request) {
			if err := p.Producer.Send(r.Context(), &sarama.ProducerMessage{Topic: name, Value: sarama.StringEncoder("order")}); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
		p.Mux.HandleFunc("POST /stick", func(http.ResponseWriter, *http.Request) {
			say("stuck")
			time.Sleep(time.Hour)
		})
		p.Container.Go("announce", lifecycle.Registry, func(context.Context) error {
			say("http://" + p.Container.Addr("http").String())
			return nil
		})
		return p.Consumers.Add(kafka.Subscription{Name: "orders", Topics: []string{name}, Pool: p.Pool,
			Handler: func(ctx context.Context, _ *sarama.ConsumerMessage) error {
				if err := p.DB.PingContext(ctx); err != nil {
					return err
				}
				defer say("handled")
				return p.Redis.Ping(ctx).Err()
			}})
	}), config.Set("kafka.consumer.orders.group", name), config.Set("kafka.consumer.orders.commit_interval", "1h"))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var caller = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func post(url string) error {
	resp, err := caller.Post(url, "", nil)
	if err != nil {
		return err
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	return nil
}

// newTopic makes a topic of one partition, whose name is good for a group and a service too.
func newTopic(t *testing.T, stack *devstack.Stack) (string, sarama.ClusterAdmin) {
	cluster, err := sarama.NewClusterAdmin(strings.Split(stack.Settings()["kafka.brokers"], ","), nil)
	check(t, err)
	t.Cleanup(func() { cluster.Close() })
	name := "orders-" + rand.Text()
	check(t, cluster.CreateTopic(name, &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}, false))
	return name, cluster
}

func TestTheModulesGiveOnePlanInAnyOrderAndNesting(t *testing.T) {
	tier.Slow(t)
	planOf := func(opts ...fx.Option) (lifecycle.Plan, error) {
		var c *lifecycle.Container
		if err := fx.New(append(opts, fx.NopLogger, fx.Populate(&c))...).Err(); err != nil {
			return lifecycle.Plan{}, err
		}
		return c.Plan()
	}
	want, err := planOf(append(service("orders", nil), lifecycle.Module())...)
	check(t, err)
	for _, e := range want.Edges {
		if e.Reason != "stage" {
			t.Errorf("our modules need no such edge: %+v", e)
		}
	}
	if len(want.Steps) != 11 || len(want.Dropped) > 0 {
		t.Errorf("got %+v", want)
	}
	rapid.Check(t, func(t *rapid.T) {
		opts := service("orders", nil)
		for i := range opts {
			for range rapid.IntRange(0, 2).Draw(t, "nesting") {
				opts[i] = fx.Module("nested", opts[i])
			}
		}
		got, err := planOf(rapid.Permutation(append(opts, lifecycle.Module())).Draw(t, "order")...)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	})
}

func TestEachModuleSaysThatItNeedsTheLifecycle(t *testing.T) {
	for _, module := range modules() {
		if err := fx.New(fx.NopLogger, module).Err(); err == nil || !strings.Contains(err.Error(), "needs lifecycle.Module()") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTwentyCyclesLeaveNoGoroutineConnectionOrFile(t *testing.T) {
	tier.Long(t)
	stack := devstack.ForTest(t)
	name, _ := newTopic(t, stack)
	apptest.NoLeaks(t)
	for range 20 {
		said := make(chan string, 2)
		app := apptest.Start(t, stack.Option(), fx.Options(service(name, func(line string) { said <- line })...))
		check(t, post(<-said+"/send"))
		<-said
		_, err := app.Halt()
		check(t, err)
	}
}

func TestAHandlerThatNeverReturnsCostsNoOtherStep(t *testing.T) {
	tier.Slow(t)
	stack := devstack.ForTest(t)
	name, cluster := newTopic(t, stack)
	path := filepath.Join(t.TempDir(), "report.json")
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = append(append(os.Environ(), stack.Env()...), nameVariable+"="+name, "LASTCALL_SHUTDOWN_REPORT="+path, "LASTCALL_SHUTDOWN_TIMEOUT=10s")
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	lines := bufio.NewScanner(out)
	next := func() string {
		if !lines.Scan() {
			t.Fatalf("the service ended: %v", cmd.Wait())
		}
		return lines.Text()
	}
	url := next()
	check(t, post(url+"/send"))
	next()
	answered := make(chan error)
	go func() { answered <- post(url + "/stick") }()
	next()

	check(t, cmd.Process.Signal(syscall.SIGTERM))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || <-answered == nil {
		t.Errorf("want exit status 1 and a failed request; got %s", cmd.ProcessState)
	}
	data, err := os.ReadFile(path)
	check(t, err)
	var report lifecycle.Report
	check(t, json.Unmarshal(data, &report))
	for _, s := range report.Steps {
		if stuck := s.Name == "http"; stuck != (s.Outcome != lifecycle.OK) || stuck != (s.Abandoned == 1) {
			t.Errorf("got %+v", s)
		}
	}
	if len(report.Steps) != 11 || report.Duration > report.Timeout {
		t.Errorf("got %+v", report)
	}
	offsets, err := cluster.ListConsumerGroupOffsets(name, map[string][]int32{name: {0}})
	check(t, err)
	if got := offsets.GetBlock(name, 0).Offset; got != 1 {
		t.Errorf("the committed offset is %d, want 1", got)
	}
}
