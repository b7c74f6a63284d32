// Package redis provides a go-redis [redis.UniversalClient], for one server,
// sentinels or a cluster, that is checked at start and closed only once nothing
// uses it. It repeats reads and what has not run; a write whose reply is lost
// returns an error.
//
// To change what the settings do not cover, adjust the
// [*redis.UniversalOptions] with [config.Adjust].
package redis

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/claim"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

// Module provides a [redis.UniversalClient] set up by the section redis. Its step is "redis".
func Module() fx.Option {
	return module("redis", "redis", "")
}

// Named provides a further [redis.UniversalClient], tagged name:"NAME" and set
// up by the section redis.named.NAME, which inherits nothing from redis. Its
// step is "redis.NAME".
func Named(name string) fx.Option {
	return module("redis."+name, "redis.named."+name, fmt.Sprintf("name:%q", name))
}

func module(step, key, tag string) fx.Option {
	provide := func(c *lifecycle.Container, src *config.Source, w watchers.In) (redis.UniversalClient, error) {
		s, err := newStore(src, key, c.Logger(), w.Tracer)
		if err != nil {
			return nil, err
		}
		if w.Metrics != nil {
			w.Metrics.Add(func() []metric.Sample { return s.samples(step) })
		}
		c.Append(lifecycle.Hook{
			Name:        step,
			Stage:       lifecycle.Store,
			Independent: true,
			OnStart:     s.start,
			OnStop:      s.stop,
			Work:        s.usage.work,
		})
		return s.client, nil
	}
	return fx.Module(step,
		need.Lifecycle("redis"),
		fx.Provide(fx.Annotate(provide, fx.ResultTags(tag))),
		claim.Offer(func(client redis.UniversalClient) claim.Source {
			return claim.Source{Name: step, Open: func(context.Context) (claim.Store, error) { return claims{client}, nil }}
		}, tag),
		fx.Invoke(fx.Annotate(func(redis.UniversalClient) {}, fx.ParamTags(tag))),
	)
}
