package lifecycle_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"go.uber.org/fx"
	"pgregory.net/rapid"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/test/tier"
)

// A part is a component of a random app. Parts are told apart by name tags.
type part struct {
	id    int
	stage lifecycle.Stage // empty for a plain hook
	kind  string
	uses  []*part // what its constructor takes, directly or through a group or a decorator
	stops *journal
}

func (p *part) String() string { return fmt.Sprint("p", p.id) }
func (p *part) tag() string    { return fmt.Sprintf("name:%q", p) }

func (p *part) join(lc fx.Lifecycle, c *lifecycle.Container) *part {
	switch {
	case p.kind == "annotation" || p.kind == "no hook":
	case p.stage == "":
		lc.Append(fx.Hook{OnStop: p.stops.notes(p.String())})
	default:
		c.Append(lifecycle.Hook{Name: p.String(), Stage: p.stage, OnStop: p.stops.notes(p.String())})
	}
	return p
}

// generic takes its part as a parameter, so all its instances look alike on a stack.
func generic[T any](lc fx.Lifecycle, c *lifecycle.Container, _ T, _ []*part, p *part) *part {
	return p.join(lc, c)
}

// drawPart returns the options for a part that takes one earlier part by name
// and others as a value group.
func drawPart(t *rapid.T, p *part, earlier []*part) fx.Option {
	single, group, self := `name:"none" optional:"true"`, fmt.Sprintf("group:%q", p), fmt.Sprintf(`name:"self%d"`, p.id)
	opts := []fx.Option{fx.Supply(fx.Annotated{Name: fmt.Sprint("self", p.id), Target: p})}
	var outside []fx.Option
	for _, q := range earlier {
		switch how := rapid.IntRange(0, 11).Draw(t, "takes"); {
		case how == 0 && len(p.uses) == 0:
			single = q.tag()
		case how == 1:
			opts = append(opts, fx.Provide(fx.Annotate(func(q *part) *part { return q }, fx.ParamTags(q.tag()), fx.ResultTags(group))))
		case how == 2 && outside == nil: // the part takes q only through a decorator of its other parameter
			outside = append(outside, fx.Decorate(fx.Annotate(func(p, _ *part) *part { return p }, fx.ParamTags(self, q.tag()), fx.ResultTags(self))))
		default:
			continue
		}
		p.uses = append(p.uses, q)
	}
	var constructor any = func(lc fx.Lifecycle, c *lifecycle.Container, _ *part, _ []*part, p *part) *part { return p.join(lc, c) }
	annotations := []fx.Annotation{fx.ParamTags("", "", single, group, self), fx.ResultTags(p.tag())}
	switch p.kind {
	case "generic":
		constructor = generic[*part]
	case "annotation":
		annotations = append(annotations, fx.OnStop(func(ctx context.Context) error { return p.stops.notes(p.String())(ctx) }))
	}
	option := fx.Options(append(opts, fx.Provide(fx.Annotate(constructor, annotations...)))...)
	for range rapid.IntRange(0, 2).Draw(t, "nesting") {
		option = fx.Module("nested", option)
	}
	return fx.Options(append(outside, option)...)
}

func (p *part) took(q *part) bool {
	return slices.ContainsFunc(p.uses, func(u *part) bool { return u == q || u.took(q) })
}

func TestNoComponentStopsAfterWhatItsConstructorTook(t *testing.T) {
	tier.Slow(t)
	rapid.Check(t, func(t *rapid.T) {
		var (
			stops journal
			parts []*part
			opts  []fx.Option
		)
		// With one stage beside plain hooks, no stage may overrule a dependency.
		stage := rapid.SampledFrom(allStages[3:]).Draw(t, "stage")
		for id := range rapid.IntRange(2, 12).Draw(t, "parts") {
			p := &part{id: id, stops: &stops, kind: rapid.SampledFrom([]string{"closure", "generic", "annotation", "no hook"}).Draw(t, "kind")}
			if p.kind != "annotation" && rapid.Bool().Draw(t, "staged") {
				p.stage = stage
			}
			opts = append(opts, drawPart(t, p, parts), fx.Invoke(fx.Annotate(func(*part) {}, fx.ParamTags(p.tag()))))
			parts = append(parts, p)
		}
		a := start(t, rapid.Permutation(opts).Draw(t, "order")...)
		plan, _ := a.c.Plan()
		_, err := a.stop()
		expect(t, "error", err, nil)
		expect(t, "dropped edges", len(plan.Dropped), 0)
		for _, p := range parts {
			at := slices.Index(stops.entries, p.String())
			expect(t, p.String()+" stopped", at >= 0, p.kind != "no hook")
			for _, q := range parts {
				if at < 0 || q.kind == "no hook" || !p.took(q) {
					continue
				}
				if slices.Index(stops.entries, q.String()) < at {
					t.Errorf("%s took %s, but the order was %s", p, q, &stops)
				}
				if p.stage != "" && q.stage != "" && !precedes(plan, p.String(), q.String()) {
					t.Errorf("%s took %s, but no edge orders them", p, q)
				}
			}
		}
	})
}
