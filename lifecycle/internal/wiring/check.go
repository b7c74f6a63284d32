package wiring

import (
	"fmt"
	"slices"
	"strings"

	"go.uber.org/fx"
)

// check builds a small app whose wiring is known, tracks it as any other, and
// reports a difference. That finds what strict reading cannot: a field that has
// kept its name and changed its meaning, or a renamed type or stack frame.
// The app is never started, and logs nothing.
func check(names Names) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("tracking a known app: %v", p)
		}
	}()
	s := &sample{}
	track := func(shutdowner fx.Shutdowner) error {
		s.tracker = read(shutdowner, names)
		return s.tracker.Err()
	}
	app := fx.New(fx.NopLogger, sampleApp(s), fx.Invoke(track), fx.Invoke(func(last) { s.record("invoked") }))
	if s.tracker != nil && s.tracker.Err() != nil {
		return s.tracker.Err() // without fx's words around it
	}
	if app.Err() != nil {
		return fmt.Errorf("building a known app: %w", app.Err())
	}
	return s.compare()
}

// sampleWiring is what each hook of the sample app took, directly or not, in
// alphabetical order; or "unknown" if it is uncertain, or "none" if it has no constructor.
var sampleWiring = map[string]string{
	"plain":     "plain",
	"direct":    "direct plain",
	"named":     "named", // It has the type of plain, and must not be taken for it.
	"member":    "member",
	"outsider":  "outsider", // It has the type of member, in another group.
	"object":    "member named object",
	"private":   "private",
	"exported":  "exported private",
	"wrapped":   "wrapped",
	"decorator": "unknown",
	"decorated": "decorated direct plain wrapped",
	"hook":      "hook named",
	"invoked":   "none",
}

type (
	plain     struct{}
	direct    struct{}
	member    struct{}
	object    struct{}
	private   struct{}
	exported  struct{}
	wrapped   struct{}
	decorated struct{}
	annotated struct{}
	last      struct{}

	objectParams struct {
		fx.In
		Named   plain    `name:"named"`
		Members []member `group:"members"`
	}
	lastParams struct {
		fx.In
		Object    object
		Exported  exported
		Decorated decorated
		Annotated annotated
		Outsiders []member `group:"outsiders"`
	}
)

func sampleApp(s *sample) fx.Option {
	return fx.Options(
		fx.Provide(
			func() plain { s.record("plain"); return plain{} },
			func(plain) direct { s.record("direct"); return direct{} },
			fx.Annotate(func() plain { s.record("named"); return plain{} }, fx.ResultTags(`name:"named"`)),
			fx.Annotated{Group: "members", Target: func() member { s.record("member"); return member{} }},
			fx.Annotated{Group: "outsiders", Target: func() member { s.record("outsider"); return member{} }},
			func(objectParams) object { s.record("object"); return object{} },
			func() wrapped { s.record("wrapped"); return wrapped{} },
			func(wrapped) decorated { s.record("decorated"); return decorated{} },
			fx.Annotate(func(plain) annotated { return annotated{} }, fx.ParamTags(`name:"named"`), fx.OnStop(sampleHook)),
			func(lastParams) last { return last{} },
		),
		fx.Module("outer", fx.Module("inner",
			fx.Provide(fx.Private, fx.Annotate(func() private { s.record("private"); return private{} })),
			fx.Provide(func(private) exported { s.record("exported"); return exported{} }),
		)),
		fx.Decorate(
			func(w wrapped, _ direct) wrapped { s.record("decorator"); return w },
			func(fx.Lifecycle) fx.Lifecycle { return s },
		),
	)
}

func sampleHook() {}

// A sample records the hooks of the sample app.
type sample struct {
	tracker *Tracker
	names   []string // in the order recorded
}

func (s *sample) record(name string) {
	s.tracker.Record(1)
	s.names = append(s.names, name)
}

// Append gets the hook of the annotation.
func (s *sample) Append(fx.Hook) {
	s.tracker.Record(1)
	s.names = append(s.names, "hook")
}

func (s *sample) compare() error {
	if len(s.names) != len(sampleWiring) {
		return fmt.Errorf("a known app has %d hooks, and %d were seen", len(sampleWiring), len(s.names))
	}
	for i, set := range s.tracker.Resolve() {
		var took []string
		switch {
		case s.tracker.origins[i].Uncertain():
			took = []string{"unknown"}
		case set == nil:
			took = []string{"none"}
		default:
			for j, name := range s.names {
				if set.Bit(j) == 1 {
					took = append(took, name)
				}
			}
		}
		slices.Sort(took)
		if got, want := strings.Join(took, " "), sampleWiring[s.names[i]]; got != want {
			return fmt.Errorf("in a known app, the dependencies of %q were read as %q, not %q", s.names[i], got, want)
		}
	}
	return nil
}
