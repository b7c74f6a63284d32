package lifecycle_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

func TestAskedForItsPlanAServiceWritesItAndStartsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plan.json")
	ask := func(env ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = append(append(cmd.Environ(), modeVariable+"=exit 3", "LASTCALL_PLAN="+path), env...)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := ask(); err != nil || strings.Contains(out, "+pool") || !strings.Contains(out, "started nothing") {
		t.Fatalf("%v:\n%s", err, out)
	}
	var plan lifecycle.Plan
	data, _ := os.ReadFile(path)
	if err := json.Unmarshal(data, &plan); err != nil || len(plan.Steps) != 3 || len(plan.Edges) != 3 {
		t.Errorf("%v:\n%s", err, data)
	}
	// This service has silenced fx.
	if out, err := ask("LASTCALL_SHUTDOWN_TIMEOT=1s"); err == nil || !strings.Contains(out, "unknown setting") {
		t.Errorf("with a mistyped setting: %v:\n%s", err, out)
	}
}

type credentials struct {
	Addr     string
	Password config.Secret
}

func (c credentials) Validate() error {
	if c.Addr == "" {
		return errors.New("addr is required")
	}
	return nil
}

func TestOnlyForAPlanMayAddressesAndSecretFilesBeMissing(t *testing.T) {
	build := func(key, value string) error {
		return fx.New(fx.NopLogger, lifecycle.Module(), config.Provide("app", credentials{}), config.Set(key, value)).Err()
	}
	missing := filepath.Join(t.TempDir(), "password")
	if build("app.password_file", missing) == nil || build("app.addr", "") == nil {
		t.Error("an app that will start was built without them")
	}
	t.Setenv("LASTCALL_PLAN", os.DevNull)
	expect(t, "error", build("app.password_file", missing), nil)
	if build("shutdown.timeout", "0s") == nil {
		t.Error("a timeout of 0 passed")
	}
}

func TestTheSummaryPutsFailuresFirstAndFitsATerminationMessage(t *testing.T) {
	summary := func(steps ...lifecycle.Hook) string {
		path := filepath.Join(t.TempDir(), "termination-log")
		_, _ = start(t, config.Set("shutdown.summary", path), hooks(steps...)).stop()
		data, err := os.ReadFile(path)
		expect(t, "error", err, nil)
		return string(data)
	}
	steps := []lifecycle.Hook{{Name: "pool", Stage: lifecycle.Worker}}
	if text := summary(steps...); !strings.HasPrefix(text, "clean stop in ") || !strings.Contains(text, "(request)\npool: ok in ") {
		t.Errorf("got:\n%s", text)
	}

	for i := range 300 {
		steps = append(steps, lifecycle.Hook{Name: fmt.Sprint("worker.", i), Stage: lifecycle.Worker, Independent: true})
	}
	text := summary(append(steps, lifecycle.Hook{Name: "db", Stage: lifecycle.Store, OnStop: func(context.Context) error {
		return errors.New(strings.Repeat("连接\n", 5000))
	}})...)
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if len(text) > 4096 || !utf8.ValidString(text) || !strings.HasPrefix(lines[0], "unclean stop") || !strings.HasPrefix(lines[1], "db: failed") {
		t.Errorf("got %d bytes:\n%s", len(text), text)
	}
	expect(t, "last line", lines[len(lines)-1], fmt.Sprintf("and %d more steps", 302-(len(lines)-2)))
}
