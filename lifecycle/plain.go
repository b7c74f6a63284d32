package lifecycle

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"go.uber.org/fx"
)

// adopt puts the recorder in the place of fx's Lifecycle.
func adopt(original fx.Lifecycle, r *recorder) fx.Lifecycle {
	r.fx = original
	return r
}

// Append makes a plain hook a step. Like fx, it ignores a hook that is
// appended after the start has begun.
func (r *recorder) Append(h fx.Hook) {
	s := &step{Hook: Hook{Stage: stagePlain}, plain: true}
	s.OnStart, s.OnStop = r.loggedStart(s, h.OnStart), r.loggedStop(s, h.OnStop)
	r.record(s)
}

type assignment struct {
	target any
	stage  Stage
}

// Assign gives a stage to plain fx.Hooks without a change to their code.
// target is a function that appends them, usually the constructor, or the name
// of a step as a string. A target that matches no hook fails the start.
func Assign(target any, stage Stage) fx.Option {
	return fx.Supply(fx.Annotated{Group: "lastcall.assignments", Target: &assignment{target, stage}})
}

// matcher returns a name for the target, and a test for its steps.
func (a *assignment) matcher() (string, func(*step) bool) {
	if v := reflect.ValueOf(a.target); v.Kind() == reflect.Func && !v.IsNil() {
		name := strings.TrimSuffix(runtime.FuncForPC(v.Pointer()).Name(), "-fm")
		return shortName(name), func(s *step) bool { return slices.Contains(s.origin.Functions, name) }
	}
	name := fmt.Sprint(a.target)
	return name, func(s *step) bool { return s.Name == name }
}

// namePlain names each plain hook after its constructor, and gives it the
// stage that it was assigned.
func namePlain(steps []*step, assignments []*assignment) error {
	plain := slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return !s.plain })
	count := map[string]int{}
	for _, s := range plain {
		s.Name = "fx.Hook"
		if n := len(s.origin.Functions); n > 0 {
			s.Name = shortName(s.origin.Functions[n-1])
		}
		if count[s.Name]++; count[s.Name] > 1 {
			s.Name = fmt.Sprintf("%s#%d", s.Name, count[s.Name])
		}
	}
	var errs []error
	for _, a := range assignments {
		name, matches := a.matcher()
		if err := checkStage(a.stage); err != nil {
			errs = append(errs, fmt.Errorf("lifecycle.Assign(%s): %w", name, err))
			continue
		}
		found := false
		for _, s := range plain {
			if !matches(s) {
				continue
			}
			found = true
			if s.Stage != stagePlain && s.Stage != a.stage {
				errs = append(errs, fmt.Errorf("lifecycle.Assign gives %s two stages, %s and %s; remove one", s.Name, s.Stage, a.stage))
			}
			s.Stage = a.stage
		}
		if !found {
			errs = append(errs, fmt.Errorf("lifecycle.Assign(%s) matches no plain fx.Hook; the app has: %s", name, listNames(plain)))
		}
	}
	return errors.Join(errs...)
}

var nameCleaner = strings.NewReplacer("[...]", "", "(*", "", ")", "", "%2e", ".")

// shortName turns "example.com/shop/db.(*Pool).Open" into "db.Pool.Open".
func shortName(function string) string {
	return nameCleaner.Replace(path.Base(function))
}
