package drill

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/plan/draw"
	"github.com/lastcall/lastcall/lifecycle"
)

// A loss is accepted work that was not done once and in order.
type loss struct {
	id   id
	what string
}

// compare holds the work that is owed against the handled query.
func (d *drill) compare(owed []id) *Work {
	if d.record.handled == nil || len(owed) == 0 {
		return nil
	}
	w := &Work{Checked: len(owed)}
	for _, id := range owed {
		switch h := d.record.handled[id]; {
		case h.times == 0:
			w.Lost++
			w.FirstLost = cmp.Or(w.FirstLost, string(id))
			d.record.losses = append(d.record.losses, loss{id, "lost"})
		case h.times == 1 && h.absorbed > 0 && d.mayComeAgain(id):
			w.Redelivered++
		case h.times > 1 || h.absorbed > 0:
			w.Duplicated++
			d.record.losses = append(d.record.losses, loss{id, "repeated"})
		}
	}
	return w
}

// mayComeAgain reports whether a fault can have kept the work's commit from being stored.
func (d *drill) mayComeAgain(id id) bool {
	const uncommitted = 30 * time.Second // it may have been waiting, or running, for this long
	sent := d.ledger.issuedAt(id)
	return slices.ContainsFunc(d.record.faults, func(f Fault) bool { return f.overlaps(sent, sent+uncommitted) })
}

// overtaken returns the messages that were first handled after a later one of their topic and key.
func overtaken(messages []sentMessage, order []id) (late []id) {
	type stream struct {
		partition
		key string
	}
	sent, reached := map[id]sentMessage{}, map[stream]int64{}
	for _, m := range messages {
		if m.key != "" {
			sent[m.id] = m
		}
	}
	for _, id := range order {
		m, ours := sent[id]
		delete(sent, id)
		if s := (stream{m.partition, m.key}); ours && m.offset < reached[s] {
			late = append(late, id)
		} else if ours {
			reached[s] = m.offset
		}
	}
	return late
}

// contradiction holds a report that is clean against what was seen from outside. The calls are those to its replica.
func (s Stop) contradiction(calls []outcome, since clock) string {
	if s.report == nil || !s.report.Clean() {
		return ""
	}
	began, failed, answered := since.at(s.report.Began), 0, map[string]int64{}
	for _, o := range calls {
		if o.kind == "" && o.due > began {
			answered[o.step]++
		} else if o.kind != "" && o.stopping && !o.explained {
			failed++
		}
	}
	for name, outside := range answered { // a server that counts nothing claims nothing
		if step, _ := s.report.Step(name); step.Stage == lifecycle.Server && step.Finished > 0 && step.Finished < outside {
			return fmt.Sprintf("it counts %d finished in %s, and callers had %d answers", step.Finished, name, outside)
		}
	}
	switch {
	case failed > 0:
		return count(failed, "request") + " failed there after the signal"
	case !s.success:
		return "it ended with " + s.Exit
	case s.report.Timeout > 0 && s.Duration > s.report.Timeout+time.Second:
		return fmt.Sprintf("it took %s, past its deadline", draw.Duration(s.Duration))
	}
	return ""
}
