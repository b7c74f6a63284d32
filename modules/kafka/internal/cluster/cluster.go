// Package cluster keeps a current view of a Kafka cluster, and makes requests of
// its brokers that take a context.
//
// It stands in for sarama's Client, which shares one lock among all brokers and
// takes no context: there, one frozen broker or one missing topic holds up every
// lookup until a read times out. The protocol and the connections are sarama's.
package cluster

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
)

// refreshPause is the least time between two looks at the cluster.
const refreshPause = 100 * time.Millisecond

// A Cluster is safe for concurrent use.
type Cluster struct {
	conf  *sarama.Config
	seeds []string
	ctx   context.Context
	// Close ends every connection, and with them every request.
	Close context.CancelFunc

	view  atomic.Pointer[View]
	poked chan struct{}

	mu       sync.Mutex
	topics   map[string]bool // that the view covers; true if it is to be created
	next     *refresh        // the one that has not begun
	control  []*Link         // for quick requests; the one to ask first comes first
	fetching map[int32]*fetchLink
}

type refresh struct {
	done chan struct{}
	err  error
}

// Open looks at the cluster at that interval and whenever it is poked, and calls
// changed after each look.
func Open(conf *sarama.Config, seeds []string, interval time.Duration, changed func()) *Cluster {
	c := &Cluster{
		conf: conf, seeds: seeds, poked: make(chan struct{}, 1),
		topics: map[string]bool{}, next: &refresh{done: make(chan struct{})}, fetching: map[int32]*fetchLink{},
	}
	c.ctx, c.Close = context.WithCancel(context.Background())
	for _, i := range rand.Perm(len(seeds)) {
		c.controlLink(seeds[i])
	}
	c.view.Store(&View{})
	go c.watch(interval, changed)
	return c
}

// View returns what the latest look found.
func (c *Cluster) View() *View { return c.view.Load() }

// Watch adds a topic to later views. With create, the next look also asks brokers
// to create it, which they do only if they are set up to.
func (c *Cluster) Watch(topic string, create bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.topics[topic] = c.topics[topic] || create
}

// Poke asks for a look soon.
func (c *Cluster) Poke() {
	select {
	case c.poked <- struct{}{}:
	default:
	}
}

// Refresh returns after a look that began after the call.
func (c *Cluster) Refresh(ctx context.Context) error {
	c.mu.Lock()
	next := c.next
	c.mu.Unlock()
	c.Poke()
	select {
	case <-next.done:
		return next.err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.ctx.Done():
		return errDisconnected
	}
}

func (c *Cluster) watch(interval time.Duration, changed func()) {
	for {
		select {
		case <-c.poked:
		case <-time.After(interval):
		case <-c.ctx.Done():
			return
		}
		c.mu.Lock()
		current, topics := c.next, maps.Clone(c.topics)
		c.next = &refresh{done: make(chan struct{})}
		for topic := range c.topics {
			c.topics[topic] = false
		}
		c.mu.Unlock()
		current.err = c.look(topics)
		close(current.done)
		changed()
		time.Sleep(refreshPause)
	}
}

func (c *Cluster) look(topics map[string]bool) error {
	all := slices.Sorted(maps.Keys(topics))
	missing := slices.DeleteFunc(slices.Clone(all), func(topic string) bool { return !topics[topic] })
	if len(missing) > 0 { // apart from the others, or a topic that was deleted would come back
		_, _ = c.metadata(missing, true) // the look below shows what came of it
	}
	response, err := c.metadata(all, false)
	before := c.View()
	if err != nil {
		c.view.Store(&View{Err: err, At: before.At, Topics: before.Topics, brokers: before.brokers})
		return err
	}
	now := newView(response)
	c.view.Store(now)

	c.mu.Lock()
	defer c.mu.Unlock()
	listed := slices.Clone(c.seeds)
	for _, b := range response.Brokers {
		listed = append(listed, c.controlLink(b.Addr()).Addr)
	}
	c.control = slices.DeleteFunc(c.control, func(l *Link) bool {
		gone := !slices.Contains(listed, l.Addr)
		if gone {
			l.Close()
		}
		return gone
	})
	for id := range now.deposedSince(before) {
		c.fetching[id].cutIfSilent()
	}
	return nil
}

func (c *Cluster) metadata(topics []string, create bool) (*sarama.MetadataResponse, error) {
	return askAny(c.ctx, c, func(b *sarama.Broker) (*sarama.MetadataResponse, error) {
		request := sarama.NewMetadataRequest(c.conf.Version, nil)
		request.Topics = append([]string{}, topics...) // nil would list every topic
		request.AllowAutoTopicCreation = create
		response, err := b.GetMetadata(request)
		if err != nil {
			return nil, err
		}
		// A broker that is still starting lists no broker, and knows no topic yet.
		if len(response.Brokers) == 0 {
			return nil, sarama.ErrBrokerNotAvailable
		}
		return response, nil
	})
}
