package kafka

import (
	"cmp"
	"fmt"
	"time"
)

const (
	// stallWarning is how long a consumer stands still before the log says so, and again.
	stallWarning = 20 * time.Second
	// fetchErrorLife is how long a failed fetch counts. sarama tries again much sooner.
	fetchErrorLife = 10 * time.Second
)

// A holdUp is what keeps a partition's committed offset from moving.
type holdUp struct {
	partition *partition
	offset    int64 // of its oldest unfinished message, or -1 if it cannot be read
}

// holdUp returns no reason if the partition has nothing to do.
func (p *partition) holdUp() (h holdUp, reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case len(p.window) > 0 && p.window[0].parked:
		return holdUp{p, p.window[0].offset}, fmt.Sprintf("%s: offset %d keeps failing", p.place, p.window[0].offset)
	case len(p.window) > 0:
		return holdUp{p, p.window[0].offset}, fmt.Sprintf("%s: offset %d has not finished", p.place, p.window[0].offset)
	case p.fetchErr != nil && time.Since(p.fetchErrAt) < fetchErrorLife:
		return holdUp{p, -1}, fmt.Sprintf("%s cannot be read: %v", p.place, p.fetchErr)
	}
	return h, ""
}

// watchProgress keeps the metric of how long the consumer has stood still.
func (c *consumer) watchProgress() {
	since, warned := map[holdUp]time.Time{}, time.Time{}
	for sleep(c.running, time.Second) {
		now, seen := time.Now(), map[holdUp]time.Time{}
		longest, why := now.Sub(*c.heard.Load())-c.conf.Consumer.Group.Heartbeat.Interval, "it is not a working member of its group"
		for _, p := range c.holding() {
			h, reason := p.holdUp()
			if reason == "" {
				p.stalled.Store(0)
				continue
			}
			seen[h] = cmp.Or(since[h], now)
			age := now.Sub(seen[h])
			p.stalled.Store(int64(age.Truncate(time.Second)))
			if age > longest {
				longest, why = age, reason
			}
		}
		since, longest = seen, max(longest.Truncate(time.Second), 0)
		c.stalled.Store(int64(longest))
		if longest >= stallWarning && now.Sub(warned) >= stallWarning {
			warned = now
			c.log.Warn("the kafka consumer is standing still", "group", c.cfg.Group, "for", longest, "reason", why)
		}
	}
}
