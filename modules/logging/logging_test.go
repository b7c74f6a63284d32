package logging_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/fx"
	"google.golang.org/grpc/grpclog"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/logging"
	"github.com/lastcall/lastcall/modules/redis"
	"github.com/lastcall/lastcall/modules/telemetry"
)

func newMailer() (*strings.Builder, error) { return nil, errors.New("no mail server\nis set") }

var mailer = fx.Options(fx.Provide(newMailer), fx.Invoke(func(*strings.Builder) {}))

func ownLogger() *slog.Logger {
	return slog.New(logging.WithTraceIDs(slog.NewJSONHandler(os.Stdout, &slog.HandlerOptions{Level: logging.Level()}))).With("team", "shop")
}

// running calls f once the service runs, and then ends it.
func running(f func(c *lifecycle.Container)) fx.Option {
	return fx.Invoke(func(c *lifecycle.Container, s fx.Shutdowner) {
		c.Append(lifecycle.Hook{Name: "test", Stage: lifecycle.Worker, OnStart: func(context.Context) error { f(c); return s.Shutdown() }})
	})
}

var services = map[string]fx.Option{
	"plain":       fx.Options(admin.Module(), running(func(*lifecycle.Container) {})),
	"constructor": mailer,
	"own logger":  fx.Options(fx.Provide(ownLogger), mailer),
	"own default": fx.Options(fx.Invoke(func() { slog.SetDefault(ownLogger()) }), mailer),
	"fatal":       fx.Invoke(func() { log.Fatal("no price list") }),
	"missing":     fx.Invoke(func(*strings.Builder) {}),
	"hook":        fx.Options(admin.Module(), redis.Module(), config.Set("redis.addrs", "127.0.0.1:1"), config.Set("redis.start_timeout", "1ms"), config.Set("log.level", "error")),
	"rollback": fx.Invoke(func(c *lifecycle.Container) {
		c.Append(lifecycle.Hook{Name: "db", Stage: lifecycle.Store})
		c.Append(lifecycle.Hook{Name: "mail", Stage: lifecycle.Worker, OnStart: func(context.Context) error { return errors.New("refused") }})
	}),
	"libraries": fx.Options(telemetry.Module(), kafka.Module(), grpcserver.Module(), running(func(*lifecycle.Container) {
		sarama.Logger.Printf("from %s\n", "sarama")
		grpclog.Error("from grpc")
		span := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}})
		slog.With("a", 1).WithGroup("order").With("b", 2).InfoContext(trace.ContextWithSpanContext(context.Background(), span), "traced", "c", 3)
	})),
	"level": fx.Options(admin.Module(), running(func(c *lifecycle.Container) {
		for _, level := range []string{"loud", "DEBUG", "error"} {
			resp, err := http.Post("http://"+c.Addr("admin").String()+"/log/level/"+level, "", nil)
			if err == nil {
				resp.Body.Close()
				fmt.Println(level, resp.StatusCode)
			}
			slog.Debug("after " + level)
		}
	})),
}

func TestMain(m *testing.M) {
	if service := os.Getenv("TEST_SERVICE"); service != "" {
		if os.Getenv("OWN_LOG") != "" {
			log.SetOutput(os.Stdout)
		}
		fx.New(lifecycle.Module(), logging.Module(), services[service]).Run()
		return
	}
	m.Run()
}

// run returns the output of a service, which must end with that status.
func run(t *testing.T, service, settings string, status int, env ...string) string {
	t.Helper()
	self, err := os.Executable()
	apptest.Check(t, err)
	cmd := exec.Command(self)
	cmd.Dir = t.TempDir()
	apptest.Check(t, os.WriteFile(filepath.Join(cmd.Dir, "lastcall.yaml"), []byte(settings), 0o600))
	cmd.Env = append([]string{"TEST_SERVICE=" + service, "LASTCALL_ADMIN_ADDR=127.0.0.1:0", "LASTCALL_GRPC_ADDR=127.0.0.1:0", "LASTCALL_SHUTDOWN_WAIT_MIN=0s", "LASTCALL_SHUTDOWN_WAIT_MAX=0s"}, env...)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Errorf("%s, want %d:\n%s", cmd.ProcessState, status, out)
	}
	return string(out)
}

func match(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(out) {
			t.Errorf("found no %s in:\n%s", pattern, out)
		}
	}
}

func TestAFailedStartPrintsOneLineWithTheCauseFirst(t *testing.T) {
	for _, c := range []struct{ service, settings, want string }{
		{"plain", "admin: {adr: x}", `msg="unknown setting admin.adr \(lastcall.yaml:1\); did you mean admin.addr\?" phase=start`},
		{"plain", "admin: {pprof: 7}", `msg="setting admin.pprof \(lastcall.yaml:1\): want true or false.*" phase=start`},
		{"plain", "admin: [", `msg="settings in lastcall.yaml: yaml: line 1: .*" phase=start`},
		{"plain", "shutdown: {timeout: 0s}", `msg="settings shutdown: timeout is 0s.*" phase=start`},
		{"plain", "log: {level: loud}", `msg="settings log: level is \\"loud.*" phase=start`},
		{"constructor", "", `msg="no mail server; is set" phase=start in=\S+newMailer\(\)`},
		{"missing", "", `msg="missing type: \*strings.Builder" phase=start in=.*`},
		{"hook", "", `msg="start redis: .*" phase=start`},
		{"rollback", "", `msg="start mail: refused" phase=start`},
	} {
		match(t, run(t, c.service, c.settings, 1), `^time=\S+ level=ERROR `+c.want+`\n$`)
	}
}

func TestAFailureIsAnErrorInTheAppsOwnLoggerAndFormat(t *testing.T) {
	for _, service := range []string{"own logger", "own default"} {
		match(t, run(t, service, "", 1), `^\{"time":"\S+","level":"ERROR","msg":"no mail server; is set","team":"shop".*\n$`)
	}
	match(t, run(t, "plain", "log: {format: JSON}\nadmin: {pprof: 7}", 1), `^\{"time":"\S+","level":"ERROR","msg":"setting admin.pprof.*\n$`)
	match(t, run(t, "plain", "admin: [", 1, "LASTCALL_LOG_FORMAT=json"), `^\{"time":"\S+","level":"ERROR","msg":"settings in.*\n$`)
}

func TestFxAndTheLibrariesLogInTheSameFormatWithTraceIDs(t *testing.T) {
	out := run(t, "libraries", "log: {level: debug, format: json}", 0)
	for line := range strings.Lines(out) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
	match(t, out, `"DEBUG","msg":"provided"`, `"DEBUG","msg":"from sarama","library":"sarama"`, `"ERROR","msg":"from grpc","library":"grpc"`,
		`"msg":"traced","a":1,"trace_id":"010{30}","span_id":"020{14}","order":\{"b":2,"c":3\}`)
	if out := run(t, "libraries", "", 0); strings.Contains(out, "DEBUG") {
		t.Errorf("at the default level:\n%s", out)
	}
}

func TestTheLevelCanBeChangedWhileRunning(t *testing.T) {
	out := run(t, "level", "", 0)
	if match(t, out, "loud 400", "DEBUG 200", `msg="after DEBUG"`); strings.Count(out, `msg="after`) != 1 {
		t.Error(out)
	}
}

func TestAServiceCanPrintItsSettingsAndStartNothing(t *testing.T) {
	out := run(t, "plain", "admin: {token: hunter2}", 0, "LASTCALL_PRINT_SETTINGS=true")
	match(t, out, `admin.token +lastcall.yaml:1 +\[redacted\]`, `admin.addr +LASTCALL_ADMIN_ADDR +"127.0.0.1:0"`, `shutdown.timeout +default +25s`)
	if strings.Contains(out, "serving") {
		t.Error(out)
	}
}

func TestPackageLogIsNeverSilencedOrTakenFromTheApp(t *testing.T) {
	match(t, run(t, "fatal", "log: {level: error}", 1), `msg="no price list"`)
	match(t, run(t, "fatal", "", 1, "OWN_LOG=1"), `^[\d/ :]+ no price list\n$`)
}
