package kafka

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/watchers"
)

// A Handler does the work for one message, and returns nil once that work is
// safe. After an error or a panic it is called again with the same message; see
// [Permanent] for an error that no retry can mend.
// A crash delivers messages again, so a second call must be harmless. It may set
// the fields of msg, but must not write into their bytes.
//
// ctx stays live through a graceful stop or rebalance, which
// [lifecycle.Stopping] announces. It is cancelled when the stop is forced or
// the partition is lost.
type Handler func(ctx context.Context, msg *sarama.ConsumerMessage) error

// A Pool runs handlers; *workerpool.Pool is one. Submit must either run the
// task once or return an error. A refused message is offered again.
type Pool interface {
	Submit(ctx context.Context, task func(context.Context) error) error
}

// A Subscription says what to consume, and how.
type Subscription struct {
	// Name gives the step and the section of the settings,
	// kafka.consumer.NAME, and is the default for the group.
	Name string
	// Topics is the default for the setting topics.
	Topics []string
	// Handler is called for every message. Partitions are handled side by side.
	Handler Handler
	// Pool, if set, handles a partition's messages side by side too, except
	// that those with one key keep their order. Without it they run one by one,
	// in order, except that with a dead-letter topic one that has failed for 3 s can be
	// overtaken by another key.
	Pool Pool
}

// Consumers adds consumer groups to the service.
type Consumers struct {
	container *lifecycle.Container
	source    *config.Source
	settings  *settings
	watchers  watchers.In

	mu  sync.Mutex
	all map[string]*consumer
}

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]*$`)

// Add makes the step kafka.consumer.NAME. Call it from a constructor or an fx.Invoke.
func (cs *Consumers) Add(sub Subscription) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case !validName.MatchString(sub.Name):
		return fmt.Errorf("kafka: %q cannot name a subscription; use letters, digits, '_' and '-'", sub.Name)
	case cs.all[sub.Name] != nil:
		return fmt.Errorf("kafka: there are two subscriptions named %s; rename one", sub.Name)
	case sub.Handler == nil:
		return fmt.Errorf("kafka: subscription %s has no Handler", sub.Name)
	case cs.container.State() != lifecycle.StateNew:
		return fmt.Errorf("kafka: subscription %s comes after the start; add it from a constructor or an fx.Invoke", sub.Name)
	}

	s := cs.settings
	step, key := s.step+".consumer."+sub.Name, s.section+".consumer."+sub.Name
	c := &consumer{sub: sub, key: key, cfg: consumerDefaults(sub), settings: s, log: cs.container.Logger().With("step", step), held: map[place]*partition{}}
	err := cs.source.Decode(key, &c.cfg)
	if err != nil {
		return err
	}
	if c.conf, c.cooperative, err = s.consumerSarama(cs.source, key, c.cfg); err != nil {
		return err
	}
	if c.cfg.DeadLetterTopic != "" {
		c.deadLetters = newProducer(s, c.log, func() (time.Time, bool) { return cs.container.Deadline(step) })
	}
	c.observe(step, cs.watchers)
	cs.all[sub.Name] = c
	cs.container.Append(lifecycle.Hook{
		Name:        step,
		Stage:       lifecycle.Consumer,
		Independent: true,
		Lease:       c.conf.Consumer.Group.Rebalance.Timeout,
		OnStart:     c.start,
		OnStop:      c.stop,
		Work:        c.work,
	})
	return nil
}
