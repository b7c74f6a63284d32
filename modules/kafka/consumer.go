package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/kafka/internal/cluster"
)

// viewInterval is how soon a consumer learns that a leader has moved without a
// word, or that a topic has gained a partition.
const viewInterval = 2 * time.Second

// A consumer is one subscription's step. Its [member] does the work.
type consumer struct {
	sub         Subscription
	key         string // its section of the settings
	cfg         ConsumerConfig
	settings    *settings
	conf        *sarama.Config
	cooperative bool
	log         *slog.Logger
	deadLetters *Producer // nil without a dead-letter topic

	figures       *figures // nil without metrics
	evidence      evidence
	fetchWarnings throttle
	redriving     sync.Mutex
	heard         atomic.Pointer[time.Time] // when the group last answered
	stalled       atomic.Int64              // for how long it has stood still

	// Set by start.
	cluster *cluster.Cluster
	reader  sarama.Consumer
	running context.Context    // ends when the stop begins
	quit    context.CancelFunc // drains the partitions, and joins no more
	forced  context.Context    // the parent of every handler's context
	force   context.CancelCauseFunc
	final   context.Context // ends when there is no time for another request
	expire  context.CancelFunc
	rejoin  chan struct{}
	joins   chan error    // the first says whether the start succeeds
	ran     chan struct{} // closed when the member has ended, with result
	result  error

	mu      sync.Mutex
	held    map[place]*partition
	joinErr error          // why the latest join failed
	earlier lifecycle.Work // the totals of the partitions that it has let go of
}

func (c *consumer) start(ctx context.Context) error {
	began := time.Now()
	conf, err := c.settings.reach(ctx, c.log, *c.conf, needs{topics: c.cfg.allTopics(), group: c.cfg.Group})
	if err == nil && c.deadLetters != nil {
		err = c.deadLetters.start(ctx)
	}
	if err != nil {
		return err
	}
	c.cluster = cluster.Open(conf, c.settings.kafka.Brokers, viewInterval, func() {})
	for _, topic := range c.cfg.allTopics() {
		c.cluster.Watch(topic, false)
	}
	c.reader = c.cluster.Consumer()
	c.running, c.quit = context.WithCancel(context.Background())
	c.forced, c.force = context.WithCancelCause(context.Background())
	c.final, c.expire = context.WithCancel(context.Background())
	c.rejoin, c.joins, c.ran = make(chan struct{}, 1), make(chan error, 1), make(chan struct{})
	c.heard.Store(&began)
	go func() {
		defer close(c.ran)
		_ = c.cluster.Refresh(c.running) // a failure is the join's too
		m := &member{consumer: c, coordinator: newCoordinator(c, c.cfg.Group), generation: outsider, userData: c.conf.Consumer.Group.Member.UserData}
		c.result = m.run()
	}()
	go c.watchProgress()
	if c.figures != nil {
		go c.watchEnds()
	}

	if err := c.awaitAcceptance(ctx); err != nil {
		over, cancel := context.WithCancel(ctx)
		cancel()
		_ = c.stop(over) // it holds nothing
		return fmt.Errorf("cannot join the kafka group %s: %w", c.cfg.Group, err)
	}
	return nil
}

// awaitAcceptance does not wait for partitions, which come only once the other
// members have drained, or a killed one's session has run out.
func (c *consumer) awaitAcceptance(ctx context.Context) error {
	limit := c.settings.kafka.StartTimeout
	select {
	case err := <-c.joins:
		return c.explain(err)
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(2 * limit): // a new cluster first has to create its topic for offsets
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Join(fmt.Errorf("no answer within twice %s.start_timeout (%s)", c.settings.section, limit), c.joinErr)
}

func (c *consumer) explain(refusal error) error {
	switch {
	case errors.Is(refusal, sarama.ErrInvalidSessionTimeout):
		return fmt.Errorf("the brokers refuse %s.session_timeout (%s), and by default take 6s to 30m: %w", c.key, c.conf.Consumer.Group.Session.Timeout, refusal)
	case errors.Is(refusal, sarama.ErrInconsistentGroupProtocol):
		return fmt.Errorf("its members share no strategy with this one; move between eager and cooperative by way of %s.rebalance: both: %w", c.key, refusal)
	}
	return refusal
}

// accepted lets the start succeed.
func (c *consumer) accepted() { c.answerStart(nil) }

// refused fails the start, unless waiting may help.
func (c *consumer) refused(err error) {
	if !isTransient(err) {
		c.answerStart(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.joinErr = err
}

func (c *consumer) answerStart(err error) {
	select {
	case c.joins <- err:
	default:
	}
}

func (c *consumer) askToRejoin() { notify(c.rejoin) }

// instanceID is nil unless the member is static.
func (c *consumer) instanceID() *string {
	if id := &c.conf.Consumer.Group.InstanceId; *id != "" {
		return id
	}
	return nil
}

func (c *consumer) work() lifecycle.Work {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.earlier
	for _, p := range c.held {
		p.addWork(&w)
	}
	w.Stalled = time.Duration(c.stalled.Load())
	return w
}

// stop drains, commits and leaves. When it is forced it cancels the handlers
// and does the rest in what time is left, without them.
func (c *consumer) stop(ctx context.Context) error {
	began := time.Now()
	defer context.AfterFunc(ctx, func() {
		c.force(errForced)
		sleep(c.final, afterForce(time.Since(began)))
		c.expire()
	})()
	c.quit()
	<-c.ran
	c.redriving.Lock() // a redrive ends after the letter that it has
	defer c.redriving.Unlock()
	c.force(errForced)
	c.expire()
	c.cluster.Close()
	if c.deadLetters != nil {
		// A dead letter still pending belongs to a message that is not committed.
		_ = c.deadLetters.stop(c.final)
	}
	return c.result
}

// afterForce is how long a stop that was forced after waited may go on. It has
// to end before the lifecycle abandons it, or the report would lack its error.
func afterForce(waited time.Duration) time.Duration {
	return min(max(waited/15, 50*time.Millisecond), 700*time.Millisecond)
}
