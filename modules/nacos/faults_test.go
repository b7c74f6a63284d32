package nacos_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/nacosserver"
	"github.com/lastcall/lastcall/test/tier"
)

func awaitLog(t *testing.T, app *apptest.App, text string) {
	t.Helper()
	apptest.Eventually(t, "the log says "+text, func() bool { return strings.Contains(app.Logs(), text) })
}

func wantFailedDeregistration(t *testing.T, report lifecycle.Report, parts ...string) {
	t.Helper()
	step, _ := report.Step("nacos")
	if step.Outcome == lifecycle.OK {
		t.Errorf("the step is reported as %v", step.Outcome)
	}
	wantText(t, step.Error, append(parts, "deregistration of", "failed")...)
}

// A trap is a registry that holds the next request of one kind, once armed,
// until its connection ends, and then serves it.
type trap struct {
	kind   string
	armed  atomic.Bool
	sprung chan struct{}
}

func newTrap(kind string) *trap { return &trap{kind: kind, sprung: make(chan struct{})} }

func (p *trap) options() nacosserver.Options {
	return nacosserver.Options{Intercept: func(ctx context.Context, kind string) error {
		if kind == p.kind && p.armed.Swap(false) {
			close(p.sprung)
			<-ctx.Done()
		}
		return nil
	}}
}

func TestTheDrainRunsWhenTheRegistryFailsAtStop(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*link){"down": (*link).down, "frozen": (*link).freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			registry, pause := anyRegistry(t), newPause()
			link := newLink(t, registry.addr)
			app := apptest.Start(t, registry.app(), link.option(), pause.option(), config.Set("nacos.stop_timeout", "300ms"),
				fx.Invoke(func(mux *http.ServeMux) { mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) {}) }))
			fail(link)
			report := pause.halt(app, func() {
				if status, _ := get(t, "http://"+httpAddr(app)); status != http.StatusOK {
					t.Errorf("a late request got %d", status)
				}
			})
			wantFailedDeregistration(t, report, link.addr)
			if step, _ := report.Step("http"); step.Outcome != lifecycle.OK {
				t.Errorf("the server's step: %+v", step)
			}
		})
	}
}

func TestTheInstanceReturnsWhenTheRegistryRestarts(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	server, before := ownRegistry(t, nacosserver.Options{})
	link := newLink(t, before.addr)
	app := apptest.Start(t, before.app(), link.option())
	link.down()
	check(t, server.Close())
	awaitLog(t, app, "cannot register")

	_, after := ownRegistry(t, nacosserver.Options{})
	link.up(after.addr)
	after.await(httpAddr(app))
	haltCleanly(t, app)
	after.wantEmpty()
}

func TestTheInstanceReturnsAfterALostConnection(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry := anyRegistry(t)
	link := newLink(t, registry.addr)
	app := apptest.Start(t, registry.app(), link.option())
	for range 3 {
		link.down()
		registry.await()
		link.up(registry.addr)
		registry.await(httpAddr(app))
	}
	haltCleanly(t, app)
	registry.wantEmpty()
}

// On r-nacos the twin takes the address over, and its end unlists it.
func TestTheInstanceOutlastsAStaleRegistrationOfItsAddress(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry, web := anyRegistry(t), serverAt("web", tcp("127.0.0.1", 81))
	app := apptest.Start(t, registry.module(), web)
	link := newLink(t, registry.addr)
	apptest.Start(t, registry.module(), web, link.option(), config.Set("nacos.metadata", "twin=true"))
	isTwin := func(in model.Instance) bool { return in.Metadata["twin"] != "" }
	apptest.Eventually(t, "the twin is listed", func() bool { return slices.ContainsFunc(registry.instances(), isTwin) })
	link.down()
	apptest.Eventually(t, "the first is listed alone", func() bool {
		listed := registry.instances()
		return len(listed) == 1 && !isTwin(listed[0])
	})
	haltCleanly(t, app)
}

func TestTheInstanceStaysAwayWhenTheRegistryReturnsDuringTheStop(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry, pause := anyRegistry(t), newPause()
	link := newLink(t, registry.addr)
	app := apptest.Start(t, registry.app(), link.option(), pause.option())
	link.down()
	registry.await()
	awaitLog(t, app, "cannot register")
	pause.halt(app, func() {
		link.up(registry.addr)
		// Nothing should happen, so watch for longer than the slowest retry.
		for end := time.Now().Add(4 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
			registry.wantEmpty()
		}
	})
}

func TestARegistrationUnderWayAtTheStopDoesNotLand(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	trap, pause := newTrap("InstanceRequest"), newPause()
	server, registry := ownRegistry(t, trap.options())
	app := apptest.Start(t, registry.app(), pause.option())
	trap.armed.Store(true)
	server.ResetConnections()
	<-trap.sprung
	if addrs := registry.addrs(); len(addrs) != 1 {
		t.Errorf("while it moves to a new connection the registry lists %v", addrs)
	}
	if report := pause.halt(app, func() { registry.await() }); !report.Clean() {
		t.Errorf("the stop was not clean: %+v", report)
	}
	registry.wantEmpty()
}

func TestTheStopFailsIfTheRegistryStillListsTheInstance(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	_, registry := ownRegistry(t, nacosserver.Options{})
	// Its twin keeps the address listed, though the deregistration is acknowledged.
	twin := fx.Options(registry.module(), serverAt("web", tcp("127.0.0.1", 81)), config.Set("nacos.stop_timeout", "3s"))
	app := apptest.Start(t, twin)
	apptest.Start(t, twin)
	report, _ := app.Halt()
	wantFailedDeregistration(t, report, "still listed")
}

func TestAClosedGRPCPortFailsTheStartAndIsNamed(t *testing.T) {
	t.Parallel()
	closed := closedPort(t)
	err := apptest.New(t, anyRegistry(t).app(), config.Set("nacos.addrs", shiftPort(closed, -1000))).Start(t.Context())
	wantError(t, err, "Nacos", "gRPC port "+closed, "refused")
}

func TestAFrozenRegistryFailsTheStart(t *testing.T) {
	t.Parallel()
	registry := anyRegistry(t)
	link := newLink(t, registry.addr)
	link.freeze()
	err := apptest.New(t, registry.app(), link.option(), config.Set("nacos.timeout", "200ms")).Start(t.Context())
	wantError(t, err, "Nacos", link.addr)
}

func TestARefusedRegistrationFailsTheStart(t *testing.T) {
	t.Parallel()
	_, registry := ownRegistry(t, refusing())
	wantError(t, apptest.New(t, registry.app()).Start(t.Context()), "register orders with Nacos", "the disk is full")
}

func refusing() nacosserver.Options {
	return nacosserver.Options{Intercept: func(_ context.Context, kind string) error {
		if kind == "InstanceRequest" {
			return errors.New("the disk is full")
		}
		return nil
	}}
}

func TestNothingStaysRegisteredAfterAnInterruptedRegistration(t *testing.T) {
	apptest.NoLeaks(t)
	trap := newTrap("InstanceRequest")
	trap.armed.Store(true)
	_, registry := ownRegistry(t, trap.options())
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		<-trap.sprung
		interrupt()
	}()
	app := apptest.New(t, registry.app())
	wantError(t, app.Start(ctx), "canceled")
	awaitStopped(t, app)
	registry.await()
}

func TestNothingStaysRegisteredWhenALaterStartHangs(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry := anyRegistry(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	hung := make(chan struct{})
	defer close(hung)
	app := apptest.New(t, registry.app(), hook(lifecycle.Hook{
		Name: "hangs", Stage: lifecycle.Registry, Before: []string{"nacos"},
		OnStart: func(context.Context) error { <-hung; return nil },
	}))
	result := make(chan error, 1)
	go func() { result <- app.Start(ctx) }()
	apptest.Eventually(t, "the instance is listed", func() bool { return len(registry.addrs()) == 1 })
	interrupt()
	wantError(t, <-result, "canceled")
	awaitStopped(t, app)
	registry.await()
}

func awaitStopped(t *testing.T, app *apptest.App) {
	t.Helper()
	apptest.Eventually(t, "the start is rolled back", func() bool { return app.Container.State() == lifecycle.StateStopped })
}

func TestTheStartSkipsServersThatFail(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	registry := anyRegistry(t)
	_, refuses := ownRegistry(t, refusing())
	addrs := strings.Join([]string{shiftPort(closedPort(t), -1000), refuses.addr, registry.addr}, ",")
	for range 10 { // the order is random
		app := apptest.Start(t, registry.app(), config.Set("nacos.addrs", addrs))
		registry.await(httpAddr(app))
		haltCleanly(t, app)
	}
}

func TestTheInstanceMovesToAnotherServer(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for name, fail := range map[string]func(*nacosserver.Server, *link){
		"down":   func(_ *nacosserver.Server, l *link) { l.down() },
		"frozen": func(_ *nacosserver.Server, l *link) { l.freeze() },
		"asked":  func(s *nacosserver.Server, _ *link) { s.ResetConnections() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The two share nothing, which shows where the instance is.
			server, first := ownRegistry(t, nacosserver.Options{})
			_, second := ownRegistry(t, nacosserver.Options{})
			toFirst, toSecond := newLink(t, first.addr), newLink(t, second.addr)
			toSecond.down()
			app := apptest.Start(t, first.app(), config.Set("nacos.addrs", toFirst.addr+","+toSecond.addr), config.Set("nacos.timeout", "5s"))
			toSecond.up(second.addr)
			fail(server, toFirst)
			second.await(httpAddr(app))
			awaitLog(t, app, "registered again")
			if name != "frozen" {
				first.await()
			}
			haltCleanly(t, app)
			second.wantEmpty()
		})
	}
}
