package lifecycle

import (
	"errors"
	"fmt"
	"math/big"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/lifecycle/internal/wiring"
)

// A step is a hook, where it came from, and what has become of it.
type step struct {
	Hook
	plain  bool
	aside  bool // it was given WithServer
	blind  bool // it is a Server that does not report its callers
	origin *wiring.Origin
	took   *big.Int // itself and the steps of what its constructor took, by order appended; nil if not known

	started    atomic.Pointer[startResult] // set when OnStart has returned
	turn       atomic.Bool                 // set when its stop begins
	forceAt    atomic.Pointer[time.Time]   // from the signal on, the latest that it is forced
	stopped    atomic.Pointer[StepReport]
	pending    chan struct{} // not nil once OnStart is called, closed when it returns
	unfinished bool          // the start was given up before OnStart had succeeded
}

// source is the step's place in the code, without the machine's own paths.
func (s *step) source() string {
	if s.origin == nil || s.origin.File == "" {
		return ""
	}
	dir, file := path.Split(s.origin.File)
	return fmt.Sprintf("%s:%d", path.Join(path.Base(dir), file), s.origin.Line)
}

func (s *step) caller() string {
	if len(s.origin.Functions) == 0 {
		return s.Name
	}
	return s.origin.Functions[0]
}

func (s *step) isUp() bool {
	result := s.started.Load()
	return result != nil && result.err == nil
}

// askWork returns nil if the step has no counts to give.
func (c *Container) askWork(s *step) *answer[Work] {
	if s.Work == nil || !s.isUp() {
		return nil
	}
	return ask(c, s, "Work", s.Work)
}

var stages = []Stage{Registry, Server, Consumer, Worker, Client, Store, Monitor}

func checkStage(stage Stage) error {
	if !slices.Contains(stages, stage) {
		return fmt.Errorf("the stage is %q; use lifecycle.Registry, Server, Consumer, Worker, Client, Store or Monitor", stage)
	}
	return nil
}

func (s *step) check() error {
	switch {
	case s.Stage == stagePlain && s.plain:
		return nil
	case s.Name == "":
		return errors.New("it needs a Name")
	case s.Name == waitName:
		return errors.New("that name is the lifecycle's own; choose another")
	case s.Timeout < 0 || s.Reserve < 0 || s.Reserve > maxTimeout:
		return errors.New("its Timeout and Reserve must be between 0 and 24h")
	}
	return checkStage(s.Stage)
}

func listNames(steps []*step) string {
	if len(steps) == 0 {
		return "none"
	}
	var names []string
	for _, s := range steps {
		names = append(names, s.Name)
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}
