package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

const (
	// headStart is how long one broker has to answer before the next is asked too.
	headStart = 300 * time.Millisecond
	// askTimeout ends a request that any broker could have answered.
	askTimeout = 10 * time.Second
)

// askAny returns the first answer of any broker, and asks that one first the next time.
func askAny[T any](ctx context.Context, c *Cluster, request func(*sarama.Broker) (T, error)) (value T, err error) {
	type answer struct {
		link  *Link
		value T
		err   error
	}
	links := c.controlLinks()
	answers := make(chan answer, len(links))
	var errs []error
	for asked := 0; len(errs) < len(links); {
		if asked < len(links) {
			a := answer{link: links[asked]}
			go func() {
				ctx, cancel := context.WithTimeout(c.ctx, askTimeout)
				defer cancel()
				a.err = a.link.Do(ctx, func(b *sarama.Broker) (err error) {
					a.value, err = request(b)
					return err
				})
				answers <- a
			}()
			asked++
		}
		select {
		case a := <-answers:
			if a.err == nil {
				c.prefer(a.link)
				return a.value, nil
			}
			errs = append(errs, a.err)
		case <-time.After(headStart):
		case <-ctx.Done():
			return value, errors.Join(append(errs, errors.New("no broker has answered"), context.Cause(ctx))...)
		}
	}
	return value, errors.Join(errs...)
}

func (c *Cluster) controlLinks() []*Link {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.control)
}

func (c *Cluster) prefer(l *Link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.control, l); i > 0 {
		c.control = slices.Insert(slices.Delete(c.control, i, i+1), 0, l)
	}
}

// controlLink is called with the lock held.
func (c *Cluster) controlLink(addr string) *Link {
	i := slices.IndexFunc(c.control, func(l *Link) bool { return l.Addr == addr })
	if i < 0 {
		i, c.control = len(c.control), append(c.control, c.Link(addr))
	}
	return c.control[i]
}

// Coordinator returns the address of the broker that runs a group.
func (c *Cluster) Coordinator(ctx context.Context, group string) (string, error) {
	return askAny(ctx, c, func(b *sarama.Broker) (string, error) {
		found, err := b.FindCoordinator(&sarama.FindCoordinatorRequest{Version: 1, CoordinatorKey: group})
		if err != nil {
			return "", err
		}
		if found.Err != sarama.ErrNoError {
			return "", found.Err
		}
		return found.Coordinator.Addr(), nil
	})
}

// ProducerID returns a new identity, by which brokers know a batch that is sent again.
func (c *Cluster) ProducerID(ctx context.Context) (*sarama.InitProducerIDResponse, error) {
	return askAny(ctx, c, func(b *sarama.Broker) (*sarama.InitProducerIDResponse, error) {
		id, err := b.InitProducerID(&sarama.InitProducerIDRequest{TransactionTimeout: time.Minute})
		if err != nil {
			return nil, err
		}
		return id, Refusal(id.Err)
	})
}

// Offset asks a partition's leader for sarama.OffsetOldest or sarama.OffsetNewest.
// For a reader of committed records, the newest lies before any open transaction.
func (c *Cluster) Offset(ctx context.Context, topic string, partition int32, which int64, reader sarama.IsolationLevel) (offset int64, err error) {
	leader, err := c.View().Leader(topic, partition)
	if err != nil {
		c.Poke()
		return 0, err
	}
	c.mu.Lock()
	link := c.controlLink(leader.Addr)
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	defer time.AfterFunc(headStart, func() { // A frozen leader neither answers nor hangs up.
		for ctx.Err() == nil {
			_ = c.Refresh(ctx) // the view shows what came of it
			if now, err := c.View().Leader(topic, partition); err == nil && now.Addr != leader.Addr {
				cancel()
			}
		}
	}).Stop()
	err = link.Do(ctx, func(b *sarama.Broker) error {
		request := sarama.NewOffsetRequest(c.conf.Version)
		request.IsolationLevel = reader
		request.AddBlock(topic, partition, which, 1)
		response, err := b.GetAvailableOffsets(request)
		if err != nil {
			return err
		}
		block := response.GetBlock(topic, partition)
		if block == nil {
			return sarama.ErrIncompleteResponse
		}
		offset = block.Offset
		return Refusal(block.Err)
	})
	if err != nil {
		c.Poke()
	}
	return offset, err
}
