package outbox

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/internal/claim"
	"github.com/lastcall/lastcall/modules/kafka"
)

// A turn is a relay's time with the claim.
//
// It always reads the waiting rows from the first, and deletes what is sent, so it misses none that commits late.
// A row that fails, or is slow, moves to the held table, and every later row of its key follows it
// there for as long as one is held. Passes over that table send them again in their order.
type turn struct {
	*relay
	claim *claim.Claim

	limit    int            // of the next read
	hasHeld  bool           // the held table may have rows
	slow     map[int64]*row // held rows that are still on their way, by id
	measured time.Time

	// These are of the pass in progress, if blocked is not nil.
	after      int64
	blocked    map[int64]bool // lanes with a row that the pass has not got rid of
	progressed bool
}

const (
	// patience is how long a batch waits for its slowest row.
	patience = 500 * time.Millisecond
	// linger is how long a turn outlasts its last row, and lingerPause the time between its reads then.
	linger, lingerPause = 50 * time.Millisecond, 4 * time.Millisecond
	// maxSlow keeps an outage from filling the producer's buffer, which the app's own messages need.
	maxSlow = 4000
	// longestHeldPause is the most between two passes.
	longestHeldPause = 5 * time.Second
)

func (t *turn) run() error {
	t.limit, t.slow = t.cfg.Batch, map[int64]*row{}
	defer func() {
		for _, r := range t.slow { // the next relay sends them, and these must not come after its
			r.receipt.Cancel()
		}
	}()
	var stopAt time.Time
	for active := time.Now(); ; {
		stopping := t.isStopping()
		if stopping && stopAt.IsZero() {
			stopAt = time.Now().Add(lastTurn)
		}
		found, err := t.step()
		if found {
			active = time.Now()
		}
		switch {
		case err != nil:
			return err
		case stopping && (!found && len(t.slow) == 0 || time.Now().After(stopAt)):
			return nil
		case found:
		case time.Since(active) > linger && len(t.slow) == 0 && t.blocked == nil:
			_, _, err = t.measure(t.claim)
			return err
		default:
			select {
			case <-t.commits.ended:
			case <-time.After(min(max(lingerPause, time.Since(active)/10), busyPause)):
			}
		}
	}
}

// step sends a batch of each table, and reports whether rows were waiting.
func (t *turn) step() (found bool, err error) {
	ctx, cancel := context.WithTimeout(t.claim, statementLimit)
	defer cancel()
	if time.Since(t.measured) > time.Second { // only this turn adds to the held table
		if _, t.hasHeld, err = t.measure(ctx); err != nil {
			return false, err
		}
		t.measured = time.Now()
	}
	if err := t.reap(ctx); err != nil || len(t.slow) >= maxSlow {
		return false, err
	}
	if t.hasHeld && !t.isStopping() && !time.Now().Before(t.heldAt) {
		if err := t.stepHeld(ctx); err != nil {
			return false, err
		}
	}
	return t.stepWaiting(ctx)
}

func (t *turn) read(ctx context.Context, suffix string, after int64) (rows []*row, more bool, err error) {
	rows, cut, err := t.store.read(ctx, suffix, after, t.limit)
	more = cut || len(rows) == t.limit
	t.limit = min(2*t.limit, t.cfg.Batch)
	if cut {
		t.limit = len(rows)
	}
	return rows, more, err
}

func (t *turn) stepWaiting(ctx context.Context) (found bool, err error) {
	rows, _, err := t.read(ctx, "", 0)
	if err != nil || len(rows) == 0 {
		return false, err
	}
	var behind map[int64]bool
	if t.hasHeld {
		if behind, err = t.store.heldLanes(ctx, rows); err != nil {
			return true, err
		}
	}
	sent, left := t.send(ctx, rows, behind)
	if err := t.delete(ctx, "", sent); err != nil || len(left) == 0 {
		return true, err
	}
	if err := t.store.hold(ctx, t.claim.Request, left); err != nil {
		return true, err
	}
	t.held.Add(int64(len(left)))
	t.hasHeld = true
	for _, r := range left {
		if t.blocked != nil { // the pass may be past it, and not past the next of its key
			t.blocked[r.lane] = true
		}
	}
	return true, nil
}

// stepHeld takes the pass one page further.
func (t *turn) stepHeld(ctx context.Context) error {
	if t.blocked == nil {
		t.after, t.blocked, t.progressed = 0, map[int64]bool{}, false
	}
	rows, more, err := t.read(ctx, held, t.after)
	if err != nil {
		return err
	}
	sent, left := t.send(ctx, rows, t.blocked)
	for _, r := range left {
		t.blocked[r.lane] = true
	}
	t.progressed = t.progressed || len(sent) > 0
	switch {
	case more && len(sent) > 0:
		t.after = rows[len(rows)-1].id
	case more:
		t.after, t.heldAt = rows[len(rows)-1].id, time.Now().Add(busyPause)
	case t.progressed:
		t.blocked, t.heldPause, t.measured = nil, 0, time.Time{}
	default:
		t.blocked, t.heldPause = nil, min(max(2*t.heldPause, busyPause), longestHeldPause)
		t.heldAt = time.Now().Add(t.heldPause)
	}
	return t.delete(ctx, held, sent)
}

// send returns the rows that the brokers have acknowledged, and the others. It does not
// send a row that is on its way already, or of a lane that is behind.
func (t *turn) send(ctx context.Context, rows []*row, behind map[int64]bool) (sent, left []*row) {
	var (
		going []*row
		msgs  []*sarama.ProducerMessage
	)
	waits := map[int64]bool{}
	for _, r := range rows {
		if t.slow[r.id] != nil || r.lane != 0 && (behind[r.lane] || waits[r.lane]) || r.msg == nil {
			left, waits[r.lane] = append(left, r), true
			if r.msg == nil {
				t.complain("a row of the outbox is damaged; it and later ones of its key are held", "id", r.id)
			}
		} else {
			going, msgs = append(going, r), append(msgs, r.msg)
		}
	}
	if t.claim.Err() != nil { // the process was frozen since the read
		return nil, rows
	}
	receipts := t.producer.SendInOrder(ctx, msgs)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for i, r := range going {
		known, err := receipts[i].Wait(ctx)
		if known && err == nil {
			sent = append(sent, r)
			continue
		}
		left = append(left, r)
		if !known {
			t.slow[r.id] = &row{id: r.id, created: r.created, topic: r.topic, receipt: receipts[i]}
		}
		t.failed(r, err)
	}
	return sent, left
}

func (t *turn) failed(r *row, err error) {
	if err != nil && !errors.Is(err, kafka.ErrBehind) {
		t.complain("a message of the outbox was not sent; it and later ones of its key are held, and tried again", "id", r.id, "topic", r.topic, "error", err)
	}
}

// reap deletes the slow rows that have arrived after all.
func (t *turn) reap(ctx context.Context) error {
	now, cancel := context.WithCancel(ctx)
	cancel()
	var sent []*row
	for id, r := range t.slow {
		if known, err := r.receipt.Wait(now); known {
			delete(t.slow, id)
			t.failed(r, err)
			if err == nil {
				sent, t.heldAt, t.heldPause = append(sent, r), time.Time{}, 0
			}
		}
	}
	return t.delete(ctx, held, sent)
}

func (t *turn) delete(ctx context.Context, suffix string, rows []*row) error {
	err := t.store.delete(ctx, t.store, suffix, rows)
	if err == nil {
		t.sent.Add(int64(len(rows)))
		t.tidy()
	}
	return err
}
