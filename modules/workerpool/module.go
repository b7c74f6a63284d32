// Package workerpool runs tasks on a bounded number of goroutines, and
// finishes the running and the queued ones when the service stops.
package workerpool

import (
	"fmt"
	"regexp"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]*$`)

// Module provides a *[Pool], tagged name:"NAME". Its section and its step are
// "pool.NAME".
func Module(name string) fx.Option {
	if !validName.MatchString(name) {
		return fx.Error(fmt.Errorf("workerpool: %q cannot name a pool; use letters, digits, '_' and '-'", name))
	}
	step, tag := "pool."+name, fmt.Sprintf("name:%q", name)
	provide := func(c *lifecycle.Container, src *config.Source, w watchers.In) (*Pool, error) {
		cfg := defaultConfig()
		if err := src.Decode(step, &cfg); err != nil {
			return nil, err
		}
		p := newPool(cfg, c.Logger().With("step", step), c.Stopping(), func() (time.Time, bool) { return c.Deadline(step) })
		p.step, p.tracer = step, w.Tracer
		c.Append(lifecycle.Hook{
			Name:        step,
			Stage:       lifecycle.Worker,
			Independent: true,
			Timeout:     cfg.StopTimeout,
			OnStart:     p.start,
			OnStop:      p.stop,
			Force:       p.force,
			Work:        p.work,
		})
		return p, nil
	}
	return fx.Module(step,
		need.Lifecycle("workerpool"),
		fx.Provide(fx.Annotate(provide, fx.ResultTags(tag))),
		fx.Invoke(fx.Annotate(func(*Pool) {}, fx.ParamTags(tag))),
	)
}
