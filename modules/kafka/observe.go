package kafka

import (
	"context"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/internal/kafkatrace"
	"github.com/lastcall/lastcall/modules/internal/liblog"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

// What matters of sarama's log, this package logs itself, with the step's name.
func init() {
	liblog.Register(func() { sarama.Logger = liblog.Printer{Library: "sarama", Level: slog.LevelDebug} })
}

// endsInterval is how often a consumer asks where its partitions end. Fetches would
// tell it too, but they stop when a handler is stuck, which is when the lag matters.
const endsInterval = 2 * time.Second

// figures are a consumer's counts, by topic.
type figures struct{ failures, deadLetters map[string]*atomic.Int64 }

// observe puts the handler within whatever the app has for metrics and traces.
func (c *consumer) observe(step string, w watchers.In) {
	if handle := c.sub.Handler; w.Tracer != nil {
		c.sub.Handler = func(ctx context.Context, msg *sarama.ConsumerMessage) error {
			return kafkatrace.Process(ctx, w.Tracer, c.cfg.Group, msg, func(ctx context.Context) error { return handle(ctx, msg) })
		}
	}
	if w.Metrics == nil {
		return
	}
	c.figures = &figures{map[string]*atomic.Int64{}, map[string]*atomic.Int64{}}
	for _, topic := range c.cfg.Topics {
		c.figures.failures[topic], c.figures.deadLetters[topic] = new(atomic.Int64), new(atomic.Int64)
	}
	w.Metrics.Add(func() []metric.Sample { return c.samples(step) })
	timer := w.Metrics.Timer("messaging_process_duration_seconds", "How long a handler takes for one attempt at a message.",
		"step", "messaging_system", "messaging_consumer_group_name", "messaging_destination_name", "error_type")
	handle := c.sub.Handler
	c.sub.Handler = func(ctx context.Context, msg *sarama.ConsumerMessage) error {
		began, topic, failure := time.Now(), msg.Topic, "panic"
		defer func() {
			if failure != "" {
				c.figures.failures[topic].Add(1)
			}
			timer(time.Since(began), metric.Values{step, "kafka", c.cfg.Group, topic, failure})
		}()
		err := handle(ctx, msg)
		failure = ""
		if err != nil {
			failure = metric.Other
		}
		return err
	}
}

func (c *consumer) watchEnds() {
	ends := c.cluster.Ends(c.conf.Consumer.IsolationLevel)
	for sleep(c.running, endsInterval) {
		held, wanted := c.holding(), map[string][]int32{}
		for _, p := range held {
			wanted[p.topic] = append(wanted[p.topic], p.id)
		}
		found := ends.Ask(c.running, wanted)
		for _, p := range held {
			if end, ok := found[p.topic][p.id]; ok {
				p.end.Store(end)
			}
		}
	}
}

// lag is how many offsets have not finished. It is not known until the partition's place and its end are.
func (p *partition) lag() (lag int64, known bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	end := p.end.Load()
	return p.progress.Left(end), end >= 0 && p.progress.Wanted() >= 0
}

func (c *consumer) samples(step string) (samples []metric.Sample) {
	for topic, failures := range c.figures.failures {
		labels := map[string]string{"step": step, "group": c.cfg.Group, "topic": topic}
		samples = append(samples,
			metric.Sample{Name: "lastcall_kafka_failures_total", Help: "Attempts at a message that have failed.", Labels: labels, Value: float64(failures.Load())},
			metric.Sample{Name: "lastcall_kafka_dead_letters_total", Help: "Messages that were set aside.", Labels: labels, Value: float64(c.figures.deadLetters[topic].Load())})
	}
	for _, p := range c.holding() {
		labels := map[string]string{"step": step, "group": c.cfg.Group, "topic": p.topic, "partition": strconv.Itoa(int(p.id))}
		samples = append(samples, metric.Sample{
			Name: "lastcall_kafka_stalled_seconds", Help: "How long the partition's oldest unfinished message has been the same.",
			Labels: labels, Value: time.Duration(p.stalled.Load()).Seconds(),
		})
		if lag, known := p.lag(); known {
			samples = append(samples, metric.Sample{Name: "lastcall_kafka_lag", Help: "Messages in the partition that have not finished.", Labels: labels, Value: float64(lag)})
		}
	}
	return samples
}
