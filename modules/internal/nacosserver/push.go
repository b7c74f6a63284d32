package nacosserver

import (
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
)

// pushDelay is how long Nacos gathers changes before it tells subscribers.
const pushDelay = 500 * time.Millisecond

// A push is a request from the server to a client.
type push struct {
	kind string
	body map[string]any
}

// send never blocks: a client that does not read loses its connection.
func (c *client) send(p push) {
	select {
	case c.pushes <- p:
	default:
		select {
		case c.overrun <- struct{}{}:
		default:
		}
	}
}

func (r *registry) subscribe(c *client, key serviceKey, clusters string, on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if on {
		c.subscriptions[key] = clusters
	} else {
		delete(c.subscriptions, key)
	}
}

// changed schedules one push for all changes to key in the next pushDelay.
// The caller holds mu.
func (r *registry) changed(key serviceKey) {
	s := r.services[key]
	if s.pending != nil {
		return
	}
	s.pending = time.AfterFunc(pushDelay, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		s.pending, s.cache = nil, r.collect(key)
		for _, c := range r.clients {
			if clusters, ok := c.subscriptions[key]; ok {
				c.send(push{constant.NOTIFY_SUBSCRIBE_REQUEST_NAME, map[string]any{"serviceInfo": r.snapshot(key, clusters, false)}})
			}
		}
	})
}

func (r *registry) broadcast(kind string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.clients {
		c.send(push{kind, map[string]any{}})
	}
}

func (r *registry) cancelPushes() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.services {
		if s.pending != nil {
			s.pending.Stop()
		}
	}
}
