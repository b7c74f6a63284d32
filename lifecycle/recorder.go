package lifecycle

import (
	"sync"
	"sync/atomic"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle/internal/wiring"
)

// A recorder collects hooks while the app is built. It is apart from the
// Container, which takes the app's logger, so that the logger's constructor
// can append a hook.
type recorder struct {
	fx fx.Lifecycle // fx's own, undecorated
	eventLog
	container atomic.Pointer[Container] // nil until that is built

	mu      sync.Mutex
	tracker *wiring.Tracker
	steps   []*step  // in the order appended
	watches []string // the constructor of each Watcher
	sealed  bool
}

// readWiring is replaced by tests.
var readWiring = wiring.Read

func newRecorder(shutdowner fx.Shutdowner) *recorder {
	return &recorder{tracker: readWiring(shutdowner)}
}

// record adds a step for the caller's caller, unless the start has begun.
func (r *recorder) record(s *step) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		s.origin = r.tracker.Record(2)
		r.steps = append(r.steps, s)
	}
	return !r.sealed
}

// seal ends the recording, and returns the steps with their dependencies.
func (r *recorder) seal() []*step {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sealed = true
	for i, took := range r.tracker.Resolve() {
		r.steps[i].took = took
	}
	return r.steps
}
