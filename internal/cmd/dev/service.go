package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/cmd/dev/front"
	"github.com/lastcall/lastcall/internal/cmd/dev/watch"
	"github.com/lastcall/lastcall/internal/plan/draw"
)

// A service is one of the session's. After prepare, only its run uses it.
//
//	save ── build ── start ── running ── the front moves ── the old one stops
//	          └─ fails ─┴── the old one serves on
type service struct {
	*session
	app      *app.App
	dir      string // as the user gave it
	out, log io.Writer

	first   *app.Sandbox            // from prepare, until run starts it
	watcher *watch.Watcher          // nil without watching
	fronts  map[string]*front.Front // by the setting of the address
	asked   map[string]string       // the address that each was opened for
	current *replica                // nil while none runs
	last    *replica                // the latest that has run
	retired sync.WaitGroup

	unannounced bool              // a front is newer than the last welcome
	servers     string            // as last described
	migrations  map[string]string // the statements of each file, as last started
}

func (s *session) newService(a *app.App, all []*app.App) *service {
	svc := &service{session: s, app: a, dir: s.Dirs[slices.Index(all, a)], out: s.out, log: s.log, fronts: map[string]*front.Front{}, asked: map[string]string{}}
	if len(all) > 1 {
		mark := markOf(a, all)
		svc.out, svc.log = marked{s.out, mark}, marked{s.log, mark}
	}
	return svc
}

// prepare watches before it builds, so that no save is missed.
func (s *service) prepare(ctx context.Context) (err error) {
	if !s.NoWatch && !s.ServersOnly {
		if s.watcher, err = watch.New(); err == nil {
			err = s.follow(ctx)
		}
		if err != nil {
			return fmt.Errorf("cannot watch %s; run with --no-watch: %w", s.dir, err)
		}
	}
	if s.first, err = s.app.Build(ctx, s.session.log); err != nil {
		return err
	}
	return s.attach(s.first)
}

// follow has the watcher follow what the service is built from now.
func (s *service) follow(ctx context.Context) error {
	modules, embedded, patterns, _ := s.app.Sources(ctx) // the build reports code that cannot be listed
	return s.watcher.Follow(append(modules, s.app.Root), embedded, patterns, settingsFile(s.app))
}

// attach gives a build its servers, and opens a front for each of its ports.
func (s *service) attach(box *app.Sandbox) error {
	if err := box.Attach(s.pool); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(box.Listeners)) {
		old := s.fronts[key]
		if old != nil && portOf(s.asked[key]) == portOf(box.Listeners[key]) {
			continue
		}
		f, err := front.Open(box.Listeners[key], key != "grpc.addr")
		if err != nil {
			return err
		}
		if s.fronts[key], s.asked[key] = f, box.Listeners[key]; old != nil {
			old.Close()
		}
		s.unannounced = true
	}
	return s.beacon.Show(box.Dir, box.Settings()["kafka.brokers"])
}

func portOf(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }

func (s *service) close() {
	if s.watcher != nil {
		s.watcher.Close()
	}
	for _, f := range s.fronts {
		f.Close()
	}
	if s.first != nil {
		s.first.Close()
	}
}

// run returns once all of the service's processes have ended. ctx ends when they have been told to.
func (s *service) run(ctx context.Context) error {
	defer s.retired.Wait()
	box := s.first
	s.first = nil
	r, running, err := s.start(ctx, box, func(*replica) {})
	s.last = r
	if !running {
		return err
	}
	s.serveFrom(r)
	s.welcome(r)
	var saved <-chan string
	if s.watcher != nil {
		saved = s.watcher.Saved()
		s.checkMigrations()
	}
	for {
		var exited <-chan struct{}
		if s.current != nil {
			exited = s.current.done
		}
		select {
		case name := <-saved:
			s.reload(ctx, name)
		case <-exited:
			if s.current.err == nil || ctx.Err() != nil || s.watcher == nil {
				return s.current.err
			}
			fmt.Fprintf(s.log, "\n%s. A save starts it again.\n\n", sentence(s.current.err))
			s.serveFrom(nil)
		case <-ctx.Done():
			if s.current == nil {
				return s.last.err
			}
			<-s.current.done
			return s.current.err
		}
	}
}

// serveFrom moves the traffic to r, or with nil refuses it. It returns once nothing more is on its way to the one before.
func (s *service) serveFrom(r *replica) {
	s.current = r
	for key, f := range s.fronts {
		if r == nil {
			f.Move("")
		} else {
			f.Move(r.addrs[key])
		}
	}
	if r != nil {
		s.last = r
	}
}

func (s *service) reload(ctx context.Context, saved string) {
	began := time.Now()
	fmt.Fprintf(s.log, "\n%s has changed.\n", shorten(saved, s.app.Dir))
	err := s.replace(ctx)
	switch {
	case ctx.Err() != nil:
		return
	case err == nil:
		fmt.Fprintf(s.out, "Reloaded in %.1fs.\n\n", time.Since(began).Seconds())
	case s.current != nil:
		fmt.Fprintf(s.log, "%v\nNot reloaded. The old process serves on.\n\n", err)
	default:
		fmt.Fprintf(s.log, "%v\nNot running. A save tries again.\n\n", err)
	}
	if err := s.follow(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintln(s.log, "Some files are not watched:", err)
	}
	if err != nil {
		return
	}
	if s.servers != s.describe(s.current.box) {
		s.describeServers(map[*service]*app.Sandbox{s: s.current.box})
	}
	if s.unannounced {
		s.welcome(s.current)
	}
	s.checkMigrations()
}

func (s *service) replace(ctx context.Context) error {
	box, err := s.rebuild(ctx)
	if err != nil {
		return err
	}
	if old := s.current; old != nil && old.hasOwnPort {
		fmt.Fprintln(s.log, "The service has a server of its own, which needs its port, so the old process stops first.")
		s.serveFrom(nil)
		s.retire(old, 0)
		<-old.done
	}
	old, last := s.current, s.last
	r, running, err := s.start(ctx, box, s.serveFrom) // a registry takes half a second to confirm
	if !running {
		s.serveFrom(old)
		s.last = last
		return cmp.Or(err, errors.New("the service ended before it was running"))
	}
	s.serveFrom(r)
	if old != nil {
		s.retire(old, s.callersLag(old))
	}
	return nil
}

// rebuild looks at the imports again only if the modules have changed, since that would slow every reload.
func (s *service) rebuild(ctx context.Context) (*app.Sandbox, error) {
	box, err := s.app.Build(ctx, s.log)
	if err != nil {
		return nil, err
	}
	if box.HasOtherModules() {
		if box.App, err = app.Find(ctx, s.app.Dir); err == nil {
			s.app = box.App
		}
	}
	if err == nil {
		err = s.attach(box)
	}
	if err != nil {
		return nil, errors.Join(err, box.Close())
	}
	return box, nil
}

// callersLag is how long the services that find this one in a registry need to hear of its new process.
func (s *service) callersLag(old *replica) time.Duration {
	if len(old.box.Names) > 0 && (len(s.services) > 1 || old.box.Imports("modules/client")) {
		return time.Second // twice Nacos's delay
	}
	return 0
}

func (s *service) printTimeline() {
	if s.last != nil && s.last.report != nil {
		var text strings.Builder
		draw.Timeline(&text, *s.last.report)
		fmt.Fprint(s.out, "\n", text.String())
	}
}
