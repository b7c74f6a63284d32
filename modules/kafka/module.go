// Package kafka consumes and produces Kafka messages with [sarama], and loses
// none when the service stops.
//
// Delivery is at least once: an offset is committed only when everything below
// it has been handled. A graceful stop or rebalance also delivers nothing twice.
//
// To change what the settings do not cover, adjust the [sarama.Config] with
// [config.Adjust]: under the key "kafka" for every connection, or under
// "kafka.producer" or "kafka.consumer.NAME" for one.
package kafka

import (
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/need"
)

const (
	section         = "kafka"
	producerSection = "kafka.producer"
	consumerSection = "kafka.consumer."
)

// Module provides *[Consumers] and *[Producer], set up by the section kafka.
// The producer's step, "kafka.producer", exists only if something takes it.
func Module() fx.Option {
	return fx.Module("kafka",
		need.Lifecycle("kafka"),
		fx.Provide(fx.Private, readSettings),
		fx.Provide(provideProducer, provideConsumers),
		fx.Invoke(func(*settings) {}), // or an app that uses neither would have unknown keys
	)
}

func provideProducer(c *lifecycle.Container, s *settings) *Producer {
	p := newProducer(s, c.Logger().With("step", producerSection))
	c.Append(lifecycle.Hook{
		Name:        producerSection,
		Stage:       lifecycle.Client,
		Independent: true,
		OnStart:     p.start,
		OnStop:      p.stop,
		Work:        p.work,
	})
	return p
}

func provideConsumers(c *lifecycle.Container, src *config.Source, s *settings) *Consumers {
	return &Consumers{container: c, source: src, settings: s, names: map[string]bool{}}
}
