package lifecycle

import (
	"cmp"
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
func (r *recorder) Append(h fx.Hook) { r.record(r.stepOf(h, stagePlain)) }

func (r *recorder) stepOf(h fx.Hook, stage Stage) *step {
	s := &step{Hook: Hook{Stage: stage}, plain: true}
	s.OnStart, s.OnStop = r.loggedStart(s, h.OnStart), r.loggedStop(s, h.OnStop)
	return s
}

// Staged returns a lifecycle whose hooks have a stage. It is [Assign] for a single hook,
// written where that is appended. In an app without [Module] it returns lc, and so it
// does if the app has decorated lc.
func Staged(lc fx.Lifecycle, stage Stage) fx.Lifecycle {
	if r := recorderOf(lc); r != nil {
		return staged{r, stage}
	}
	return lc
}

type staged struct {
	recorder *recorder
	stage    Stage
}

func (s staged) Append(h fx.Hook) { s.recorder.record(s.recorder.stepOf(h, s.stage)) }

// recorderOf returns nil for a lifecycle that is not ours.
func recorderOf(lc fx.Lifecycle) *recorder {
	if s, ok := lc.(staged); ok {
		return s.recorder
	}
	r, _ := lc.(*recorder)
	return r
}

type assignment struct {
	target any
	stage  Stage
}

// Assign gives a stage to plain fx.Hooks without a change to their code.
//
// target is a function that appends them, usually the constructor, or such a function's
// full name, as in "example.com/kit/web.newServer". It may match nothing, as when the
// app's settings turn the server off. Any other string is the name of a step, and
// fails the start if there is none.
func Assign(target any, stage Stage) fx.Option {
	return fx.Supply(fx.Annotated{Group: "lastcall.assignments", Target: &assignment{target, stage}})
}

// matcher returns a name for the target, whether that is a function, and a test for its steps.
func (a *assignment) matcher() (name string, isFunction bool, matches func(*step) bool) {
	name = fmt.Sprint(a.target)
	if v := reflect.ValueOf(a.target); v.Kind() == reflect.Func && !v.IsNil() {
		name = strings.TrimSuffix(runtime.FuncForPC(v.Pointer()).Name(), "-fm")
	} else if !strings.Contains(name, "/") {
		return name, false, func(s *step) bool { return s.Name == name }
	}
	function := nameCleaner.Replace(name)
	return shortName(name), true, func(s *step) bool {
		return slices.ContainsFunc(s.origin.Functions, func(f string) bool { return nameCleaner.Replace(f) == function })
	}
}

// namePlain names each plain hook after its constructor, and gives it the
// stage that it was assigned. It returns a remark for each function that has no hook.
func namePlain(steps []*step, assignments []*assignment) (remarks []string, _ error) {
	plain := slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return !s.plain })
	count := map[string]int{}
	for _, s := range plain {
		s.Name = shortName(cmp.Or(s.origin.Constructor(), "fx.Hook"))
		if count[s.Name]++; count[s.Name] > 1 {
			s.Name = fmt.Sprintf("%s#%d", s.Name, count[s.Name])
		}
	}
	var errs []error
	for _, a := range assignments {
		name, isFunction, matches := a.matcher()
		if err := checkStage(a.stage); err != nil && a.stage != WithServer {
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
		if found {
			continue
		}
		if lack := fmt.Sprintf("lifecycle.Assign(%s) matches no plain fx.Hook; the app has: %s", name, listNames(plain)); isFunction {
			remarks = append(remarks, lack)
		} else {
			errs = append(errs, errors.New(lack))
		}
	}
	for _, s := range plain {
		if s.Stage == WithServer {
			s.Stage, s.aside = Server, true
		}
	}
	slices.Sort(remarks) // fx shuffles the assignments
	return remarks, errors.Join(errs...)
}

var nameCleaner = strings.NewReplacer("[...]", "", "(*", "", ")", "", "%2e", ".")

// shortName turns "example.com/shop/db.(*Pool).Open" into "db.Pool.Open".
func shortName(function string) string {
	return nameCleaner.Replace(path.Base(function))
}
