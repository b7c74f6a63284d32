package kafka

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/kafka/internal/finished"
)

// This file holds a partition's progress against what the broker is known to have.

// due returns what to commit, if the broker does not hold it yet.
func (p *partition) due() (mark finished.Mark, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	mark = p.progress.Mark()
	return mark, p.moved && !mark.Equal(p.committed) && !p.isReplaced()
}

// isReplaced reports whether the topic was deleted and made again, so that the offsets name other messages.
func (p *partition) isReplaced() bool {
	now := p.c.cluster.View().Topics[p.topic].ID
	return now != p.topicID && now != sarama.Uuid{} && p.topicID != sarama.Uuid{}
}

// forget is for a partition that no longer exists, and so has nothing to commit.
func (p *partition) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moved, p.unread = false, false
}

func (p *partition) setCommitted(mark finished.Mark) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.committed, p.unread = mark, true
}

// isUnconfirmed reports whether there is something to commit, or to read back.
func (p *partition) isUnconfirmed() bool {
	_, due := p.due()
	p.mu.Lock()
	defer p.mu.Unlock()
	return due || p.unread && !p.isReplaced()
}

// confirm believes what the broker holds over what it has acknowledged, and
// reports whether the two agree.
func (p *partition) confirm(stored finished.Mark) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	agree := stored.Equal(p.committed)
	p.committed, p.unread = stored, false
	return agree
}

// leftovers names the work that was done or begun in vain. A message that has
// merely failed is not among it. commitErr is why the latest commit failed.
func (p *partition) leftovers(commitErr error) error {
	mark, uncommitted := p.due()
	p.mu.Lock()
	defer p.mu.Unlock()
	var reasons []string
	if uncommitted {
		reasons = append(reasons, fmt.Sprintf("%s will be delivered again: offset %d was not committed (%v)",
			span(max(p.committed.Offset(), 0), mark.High-1), mark.High, commitErr))
	}
	unfinished := slices.Clone(p.cutOff)
	for _, d := range p.window {
		if d.running {
			unfinished = append(unfinished, d.offset)
		}
	}
	if len(unfinished) > 0 {
		reasons = append(reasons, fmt.Sprintf("%s will be delivered again: %d did not finish (%v)",
			span(slices.Min(unfinished), slices.Max(unfinished)), len(unfinished), context.Cause(p.handlers)))
	}
	if len(reasons) == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", p.place, strings.Join(reasons, "; and "))
}

func span(from, to int64) string {
	if from >= to {
		return fmt.Sprint("offset ", from)
	}
	return fmt.Sprintf("offsets %d to %d", from, to)
}
