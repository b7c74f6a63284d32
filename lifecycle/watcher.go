package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle/internal/callers"
	"github.com/lastcall/lastcall/lifecycle/internal/wiring"
)

// A Watcher is [Container.WatchCallers] for a server that runs from a plain fx.Hook.
// The packages httpwatch and grpcwatch make one in a single line.
type Watcher struct{ recorder *recorder }

// NewWatcher returns the watcher of one server, whose hook has the Server stage. Call it
// while the app is built. In an app without [Module], or one that has decorated lc, it does nothing.
func NewWatcher(lc fx.Lifecycle) Watcher {
	r := recorderOf(lc)
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.watches = append(r.watches, wiring.Constructor())
	}
	return Watcher{r}
}

// container returns nil while the app is built, and without Module.
func (w Watcher) container() *Container {
	if w.recorder == nil {
		return nil
	}
	return w.recorder.container.Load()
}

// Arrived is to be called for every request that is not a probe.
func (w Watcher) Arrived(from Caller) {
	if c := w.container(); c != nil {
		c.callers.Note(callers.ID(from), time.Since(c.built))
	}
}

// Withdrawn is [Container.Withdrawn].
func (w Watcher) Withdrawn() bool { return w.container() != nil && w.container().Withdrawn() }

// markBlind finds the servers that report no callers. A Watcher stands for a server of its own
// constructor. Those from elsewhere count only if there is one for each server that is left.
func (c *Container) markBlind(hooks []*step) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	servers := slices.DeleteFunc(slices.Clone(hooks), func(s *step) bool { return s.Stage != Server })
	for name := range c.watched {
		if !slices.ContainsFunc(servers, func(s *step) bool { return s.Name == name }) {
			return fmt.Errorf("lifecycle: Watch(%q) names no Server step; the steps are: %s", name, listNames(hooks))
		}
	}
	// One server may be started by one hook, and stopped by another.
	split := slices.ContainsFunc(servers, func(s *step) bool { return s.plain && !s.aside && s.OnStart != nil && s.OnStop == nil })
	blind := slices.DeleteFunc(slices.Clone(servers), func(s *step) bool { return c.watched[s.Name] || s.aside || split && s.plain && s.OnStart == nil })
	spare := 0
	for _, constructor := range c.recorder.watches {
		own := func(s *step) bool { return s.origin.Constructor() == constructor }
		if i := slices.IndexFunc(blind, own); i >= 0 {
			blind = slices.Delete(blind, i, i+1)
		} else if !slices.ContainsFunc(hooks, own) {
			spare++
		}
	}
	for _, s := range blind {
		s.blind = spare < len(blind)
	}
	return nil
}
