package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/lifecycle"
)

// leaveTimeout bounds leaving the group, which only saves the peers a wait.
const leaveTimeout = 5 * time.Second

// A consumer is one subscription's membership of its group: a run of sessions,
// one for each assignment of partitions.
type consumer struct {
	sub         Subscription
	cfg         ConsumerConfig
	kafka       Config
	conf        *sarama.Config
	log         *slog.Logger
	deadLetters *Producer // nil without a dead-letter topic

	// Set by start.
	client  client
	group   sarama.ConsumerGroup
	running context.Context    // ends when the stop begins
	quit    context.CancelFunc // drains the session, and joins no other
	forced  context.Context    // the parent of every handler's context
	force   context.CancelCauseFunc
	ran     chan struct{} // closed when the last session is over

	mu      sync.Mutex
	session *session       // the latest, which may be over
	earlier lifecycle.Work // the totals of those before it
}

func (c *consumer) start(ctx context.Context) error {
	return c.kafka.connect(ctx, c.log, *c.conf, needs{c.cfg.allTopics(), c.cfg.Group}, func(cl client) (err error) {
		if c.group, err = sarama.NewConsumerGroupFromClient(c.cfg.Group, cl.Client); err != nil {
			return err
		}
		if c.deadLetters != nil {
			if err := c.deadLetters.start(ctx); err != nil {
				return errors.Join(err, c.group.Close())
			}
		}
		c.client, c.ran = cl, make(chan struct{})
		c.forced, c.force = context.WithCancelCause(context.Background())
		c.running, c.quit = context.WithCancel(context.Background())
		go c.logErrors()
		go c.run(c.running)
		return nil
	})
}

func (c *consumer) run(ctx context.Context) {
	defer close(c.ran)
	var warnings throttle
	for ctx.Err() == nil {
		s := newSession(ctx, c)
		err := c.group.Consume(s.joined, c.cfg.Topics, s)
		s.end()
		if err != nil && ctx.Err() == nil && warnings.allow() {
			c.log.Warn("cannot join the kafka group; trying again", "group", c.cfg.Group, "error", err)
		}
		if err != nil || !s.endedByRebalance() {
			sleep(ctx, retryPause)
		}
	}
}

func (c *consumer) logErrors() {
	var warnings throttle
	for err := range c.group.Errors() {
		select {
		case <-c.ran:
		default:
			if warnings.allow() {
				c.log.Warn("kafka consumer error", "group", c.cfg.Group, "error", err)
			}
		}
	}
}

// adopt makes s the current session, unless the stop has begun.
func (c *consumer) adopt(s *session) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := s.joined.Err(); err != nil {
		return err
	}
	if c.session != nil {
		w := c.session.work()
		c.earlier.Finished += w.Finished
		c.earlier.Abandoned += w.Abandoned + w.Running
	}
	c.session = s
	return nil
}

func (c *consumer) work() lifecycle.Work {
	c.mu.Lock()
	defer c.mu.Unlock()
	var w lifecycle.Work
	if c.session != nil {
		w = c.session.work()
	}
	w.Finished += c.earlier.Finished
	w.Abandoned += c.earlier.Abandoned
	return w
}

// stop finishes, commits and leaves. When it is forced it cancels the handlers
// and does the rest in what time is left, without them.
func (c *consumer) stop(ctx context.Context) error {
	began := time.Now()
	final, expire := context.WithCancel(context.Background())
	defer expire()
	defer context.AfterFunc(ctx, func() {
		c.force(errForced)
		sleep(final, afterForce(time.Since(began)))
		expire()
	})()

	c.quit()
	c.mu.Lock()
	s := c.session
	c.mu.Unlock()

	var unsettled error
	if s != nil {
		select {
		case <-s.settled:
		case <-s.lost:
		case <-final.Done():
		}
		unsettled = s.leftovers()
	}
	left := c.leave(final, s)
	c.force(errForced)
	if c.deadLetters != nil {
		// A dead letter still pending belongs to a message that is not committed.
		over, cancel := context.WithCancel(ctx)
		cancel()
		_ = c.deadLetters.stop(over)
	}
	return errors.Join(unsettled, left)
}

// afterForce is how long a stop that was forced after waited may go on. It has
// to end before the lifecycle abandons it, or the report would lack its error.
func afterForce(waited time.Duration) time.Duration {
	return min(max(waited/15, 50*time.Millisecond), 700*time.Millisecond)
}

// leave tells the group, so that the peers take over at once, and disconnects.
// last is nil if there has been no session.
func (c *consumer) leave(ctx context.Context, last *session) error {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	defer c.client.dialer.close()
	result := make(chan error, 1)
	go func() {
		c.awaitRun()
		err := c.group.Close()
		if err != nil && last != nil {
			err = last.leaveAgain(ctx)
		}
		c.client.close()
		result <- err
	}()
	var err error
	select {
	case err = <-result:
	case <-ctx.Done():
		err = errors.New("no answer")
	}
	// Close also returns any earlier error about a partition that was still unread.
	if _, stale := errors.AsType[*sarama.ConsumerError](err); err == nil || stale {
		return nil
	}
	return fmt.Errorf("did not leave group %s, whose other members may wait %s for its partitions: %w",
		c.cfg.Group, c.conf.Consumer.Group.Session.Timeout, err)
}

// awaitRun waits for the last session to end. A join ignores its context and
// lasts until every peer has drained, so it has to be interrupted.
func (c *consumer) awaitRun() {
	for interrupted := false; ; interrupted = true {
		select {
		case <-c.ran:
			if interrupted {
				for _, broker := range c.client.Brokers() {
					_ = broker.Close() // or the next request would use the dead connection
				}
			}
			return
		case <-time.After(retryPause):
			c.client.dialer.interrupt()
		}
	}
}
