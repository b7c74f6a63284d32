// Package kafka consumes and produces Kafka messages with [sarama], and loses
// none when the service stops.
//
// Delivery is at least once: only what has been handled is committed. A graceful
// stop or rebalance also delivers nothing twice, and waits only for the handlers
// that are running.
//
// To change what the settings do not cover, adjust the [sarama.Config] with
// [config.Adjust]: under the key "kafka" for every connection, or under
// "kafka.producer" or "kafka.consumer.NAME" for one.
package kafka

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/action"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

// Module provides *[Consumers] and *[Producer], set up by the section kafka.
// The producer's step, "kafka.producer", exists only if something takes it.
func Module() fx.Option { return module("kafka", "kafka", "") }

// Named is [Module] for a further cluster. What it provides is tagged name:"NAME".
// Its section is kafka.named.NAME, which inherits nothing from kafka, and its
// steps are "kafka.NAME.producer" and "kafka.NAME.consumer.SUBSCRIPTION".
func Named(name string) fx.Option {
	if !validName.MatchString(name) {
		return fx.Error(fmt.Errorf("kafka: %q cannot name a cluster; use letters, digits, '_' and '-'", name))
	}
	return module("kafka."+name, "kafka.named."+name, fmt.Sprintf("name:%q", name))
}

func module(step, section, tag string) fx.Option {
	read := func(src *config.Source) (*settings, error) { return readSettings(src, step, section) }
	return fx.Module(step,
		need.Lifecycle("kafka"),
		fx.Provide(fx.Private, read),
		fx.Provide(fx.Annotate(provideProducer, fx.ResultTags(tag)), fx.Annotate(provideConsumers, fx.ResultTags(tag))),
		action.Provide(redriveAction, tag),
		fx.Invoke(func(*settings) {}), // or an app that uses neither would have unknown keys
	)
}

func provideProducer(c *lifecycle.Container, s *settings, w watchers.In) *Producer {
	step := s.step + ".producer"
	p := newProducer(s, c.Logger().With("step", step), func() (time.Time, bool) { return c.Deadline(step) })
	p.tracer = w.Tracer
	c.Append(lifecycle.Hook{
		Name:        step,
		Stage:       lifecycle.Client,
		Independent: true,
		OnStart:     p.start,
		OnStop:      p.stop,
		Work:        p.work,
	})
	return p
}

func provideConsumers(c *lifecycle.Container, src *config.Source, s *settings, w watchers.In) *Consumers {
	return &Consumers{container: c, source: src, settings: s, watchers: w, all: map[string]*consumer{}}
}

func redriveAction(cs *Consumers) action.Action {
	return action.Action{
		Path: "/" + strings.ReplaceAll(cs.settings.step, ".", "/") + "/consumer/{name}/redrive",
		Run: func(ctx context.Context, name string) (string, error) {
			sent, err := cs.Redrive(ctx, name)
			return fmt.Sprintf("dead letters sent back: %d", sent), err
		},
	}
}
