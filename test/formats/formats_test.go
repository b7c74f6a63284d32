// Package formats reads what users have stored with each release. The fixtures are never edited.
package formats

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/fx"
	"go.uber.org/fx/fxtest"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/cmd/drill"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/dubbo"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/jobs"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/logging"
	"github.com/lastcall/lastcall/modules/migrate"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/modules/once"
	"github.com/lastcall/lastcall/modules/outbox"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
	"github.com/lastcall/lastcall/modules/telemetry"
	"github.com/lastcall/lastcall/modules/workerpool"
	"github.com/lastcall/lastcall/modules/zookeeper"
)

const v1 = "testdata/v1/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestNoFieldOfAPlanAReportOrARecordIsLost(t *testing.T) {
	for name, read := range map[string]any{
		"stop-plan.json":      must(plan.Read(v1 + "stop-plan.json")).Plan,
		"more/stop-plan.json": must(plan.Read(v1 + "more/stop-plan.json")).Plan,
		"report.json":         must(plan.ReadReport(v1 + "report.json")),
		"report-callers.json": must(plan.ReadReport(v1 + "report-callers.json")),
		"scaffold.json":       must(generate.ReadRecord(v1)),
		"more/scaffold.json":  must(generate.ReadRecord(v1 + "more")),
	} {
		var got, want any
		must(0, json.Unmarshal(must(json.Marshal(read)), &got))
		if must(0, json.Unmarshal(must(os.ReadFile(v1+name)), &want)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads as:\n%v\nwant:\n%v", name, got, want)
		}
	}
}

func TestTheDrillFileIsRead(t *testing.T) {
	f := must(drill.ReadFile(v1 + "drill.yaml"))
	if f.CallerLag != 1500*time.Millisecond || len(f.HTTP.Requests) != 1 || len(f.Kafka.Messages) != 1 || f.Handled == nil || len(f.Never) != 2 {
		t.Errorf("got %+v", f)
	}
}

func TestTheDrillFilesSettingsAndUnhandledMessagesAreRead(t *testing.T) {
	f := must(drill.ReadFile(v1 + "more/drill.yaml"))
	if m := f.Kafka.Messages[0]; f.Settings["job.nightly.at_start"] != "true" || m.Handled == nil || *m.Handled {
		t.Errorf("got %+v", f)
	}
}

func TestTheDrillFilesOrderIsRead(t *testing.T) {
	if f := must(drill.ReadFile(v1 + "more/drill-order.yaml")); !strings.HasSuffix(f.Order.SQL, "done_at") {
		t.Errorf("got %+v", f)
	}
}

func TestTheBaseOfAMergeIsRead(t *testing.T) {
	base := must(generate.ReadBase(change.New(must(filepath.Abs(v1+"more"))), generate.Record{}))
	if len(base) != 7 || !strings.HasPrefix(base["Dockerfile"], "FROM golang") || !strings.Contains(base["deploy/kubernetes.yaml"], "\n---\n") {
		t.Errorf("got %v", base)
	}
}

// A key that no module reads would fail the plan.
func TestEverySettingIsStillKnown(t *testing.T) {
	for _, file := range []string{"lastcall.yaml", "lastcall-more.yaml", "lastcall-durable.yaml", "lastcall-operated.yaml"} {
		t.Run(file, func(t *testing.T) {
			t.Setenv("LASTCALL_CONFIG", v1+file)
			planEveryModule(t)
		})
	}
}

func planEveryModule(t *testing.T) {
	var c *lifecycle.Container
	nothing := func(context.Context) error { return nil }
	fxtest.New(t, fx.NopLogger, lifecycle.Module(), fx.Populate(&c),
		admin.Module(), httpserver.Module(), grpcserver.Module(), nacos.Module(), zookeeper.Module(), client.Module("billing"), workerpool.Module("biz"),
		jobs.Module(), kafka.Module(), kafka.Named("audit"), sqldb.Module(), sqldb.Named("reports"), redis.Module(), redis.Named("cache"),
		migrate.Module(), outbox.Module(), once.Module(), logging.Module(), telemetry.Module(), dubbo.Module(),
		fx.Invoke(func(s *jobs.Scheduler, consumers *kafka.Consumers) {
			must(0, s.Add(jobs.Job{Name: "hourly", Run: nothing}))
			must(0, s.Add(jobs.Job{Name: "nightly", Run: nothing}))
			must(0, consumers.Add(kafka.Subscription{Name: "orders", Handler: func(context.Context, *sarama.ConsumerMessage) error { return nil }}))
		}))
	order := must(plan.New(must(c.Plan())))
	if pool, _ := order.Find("pool.biz"); order.Timeout != 40*time.Second || order.Steps[pool].Timeout != 7*time.Second {
		t.Errorf("got %+v", order.Plan)
	}
}

func TestEveryMetricIsStillServed(t *testing.T) {
	var (
		c      *lifecycle.Container
		served string
	)
	scrape := func(context.Context) error {
		resp, err := http.Get("http://" + c.Addr("admin").String() + "/metrics")
		if err == nil {
			defer resp.Body.Close()
			served = string(must(io.ReadAll(resp.Body)))
		}
		return err
	}
	fxtest.New(t, lifecycle.Module(), admin.Module(), workerpool.Module("biz"), config.Set("admin.addr", "127.0.0.1:0"), fx.Populate(&c),
		fx.Invoke(func() { c.Append(lifecycle.Hook{Name: "scrape", Stage: lifecycle.Store, OnStop: scrape}) }),
	).RequireStart().RequireStop()
	for name := range strings.FieldsSeq(string(must(os.ReadFile(v1 + "metrics.txt")))) {
		if !strings.Contains(served, "# TYPE "+name+" ") {
			t.Errorf("%s is gone", name)
		}
	}
}
