package lifecycle_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

func registered(j *journal, setListed func(context.Context) error, arrived *func()) fx.Option {
	registry := j.hook("nacos", lifecycle.Registry)
	registry.SetListed = func(ctx context.Context, listed bool) error {
		defer j.add(fmt.Sprint("listed=", listed))
		return setListed(ctx)
	}
	return fx.Options(
		config.Set("shutdown.wait.min", "8s"),
		hooks(registry, lifecycle.Hook{Name: "http", Stage: lifecycle.Server}),
		fx.Invoke(func(c *lifecycle.Container) { *arrived = c.Watch("http") }),
	)
}

func TestTimeSpentWithdrawnCountsTowardTheWait(t *testing.T) {
	refused := func(context.Context) error { return errors.New("refused") }
	for name, c := range map[string]struct {
		setListed        func(context.Context) error
		out              time.Duration
		restore, traffic bool
		want             time.Duration
	}{
		"part of the minimum":     {setListed: takes(0), out: 3 * time.Second, want: 5 * time.Second},
		"all of it":               {setListed: takes(0), out: time.Minute},
		"with callers to the end": {setListed: takes(0), out: time.Minute, traffic: true, want: time.Second},
		"restored since":          {setListed: takes(0), out: time.Minute, restore: true, want: 8 * time.Second},
		"the registry refused":    {setListed: refused, out: time.Minute, want: 8 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, _ func(os.Signal)) {
				var arrived func()
				a := start(t, registered(&journal{}, c.setListed, &arrived))
				_ = a.c.Withdraw(t.Context())
				time.Sleep(c.out)
				if _ = a.c.Withdraw(t.Context()); c.restore { // a repeat does not reset the clock
					expect(t, "error", a.c.Restore(t.Context()), nil)
				}
				if expect(t, "withdrawn", a.c.Withdrawn(), !c.restore); c.traffic {
					arrived()
				}
				report, _ := a.stop()
				expect(t, "wait", stepOf(t, report, "wait").Duration, c.want)
			})
		})
	}
}

func TestTheStopCancelsARestoreAndThenDeregisters(t *testing.T) {
	var j journal
	restoring := make(chan struct{})
	a := start(t, registered(&j, func(ctx context.Context) error {
		if j.String() == "+nacos" {
			return nil
		}
		close(restoring)
		return takes(forever)(ctx)
	}, new(func())), config.Set("shutdown.wait.min", "0s"), config.Set("shutdown.wait.max", "0s"))
	expect(t, "error", a.c.Withdraw(t.Context()), nil)
	restored := make(chan error)
	go func() { restored <- a.c.Restore(t.Context()) }()
	<-restoring
	_, err := a.stop()
	expect(t, "error", err, nil)
	expectError(t, <-restored, "nacos: context canceled")
	expectError(t, a.c.Restore(t.Context()), "stopped, not running")
	expect(t, "order", j.String(), "+nacos listed=false listed=true -nacos")
}

func TestARegistryThatCannotWithdrawIsNamed(t *testing.T) {
	a := start(t, hooks(lifecycle.Hook{Name: "consul", Stage: lifecycle.Registry}))
	expectError(t, a.c.Withdraw(t.Context()), "consul has no SetListed")
	expect(t, "withdrawn", a.c.Withdrawn(), false)
	_, _ = a.stop()
}
