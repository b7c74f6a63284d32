package outbox

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/modules/internal/claim"
	"github.com/lastcall/lastcall/modules/kafka"
)

// A relay publishes the rows. Each replica has one, and they take turns under a claim:
//
//	idle ── a commit here, or the poll ──> look ── a row ──> claim ── ours ──> turn ── nothing for a while ──> idle
//	                                        ^──────────── another's ──┘
//
// So a replica publishes its own commit at once if no other is at work, and one that is finds it at its next read.
type relay struct {
	cfg      Config
	producer *kafka.Producer
	commits  *commits
	log      *slog.Logger
	store    *store // these two are set before start
	claims   claim.SQL

	ctx      context.Context // cancelled only when the stop is forced
	abort    context.CancelFunc
	stopping chan struct{}
	running  sync.WaitGroup

	sent, held atomic.Int64
	oldest     atomic.Pointer[time.Time] // when the oldest row was added; nil if there is none

	heldAt    time.Time // when the held rows are next to be tried
	heldPause time.Duration
	loggedAt  time.Time
	vacuumed  int64 // what sent was then
	vacuuming atomic.Bool
}

const (
	// firstPause comes after a commit has begun, and doubles with each look that finds nothing.
	firstPause = time.Millisecond
	// busyPause comes after a look that finds another relay at work.
	busyPause = 20 * time.Millisecond
	// statementLimit ends a statement to a database that is frozen.
	statementLimit = 30 * time.Second
	// lastTurn is how long a stop goes on publishing. What is left is another replica's, or the next start's.
	lastTurn = 250 * time.Millisecond
)

func newRelay(cfg Config, producer *kafka.Producer, commits *commits, log *slog.Logger) *relay {
	r := &relay{cfg: cfg, producer: producer, commits: commits, log: log, stopping: make(chan struct{})}
	r.ctx, r.abort = context.WithCancel(context.Background())
	return r
}

func (r *relay) start() { r.running.Go(r.run) }

// stop never fails: whatever it has not published is stored.
func (r *relay) stop(context.Context) error {
	close(r.stopping)
	defer time.AfterFunc(lastTurn+2*time.Second, r.abort).Stop() // the database or the brokers do not answer
	r.running.Wait()
	return nil
}

func (r *relay) isStopping() bool {
	select {
	case <-r.stopping:
		return true
	default:
		return false
	}
}

func (r *relay) run() {
	defer r.abort()
	for pause := firstPause; ; {
		last := r.isStopping() // a look that begins now sees all that this replica has added
		busy, err := r.look()
		if last {
			return
		}
		commits := r.commits.ended
		switch {
		case err != nil:
			r.complain("the outbox cannot use its database, and will try again", "error", err)
			pause, commits = min(max(2*pause, busyPause), time.Second), nil
		case busy:
			pause, commits = busyPause, nil
		default:
			pause = min(2*pause, r.cfg.Poll)
		}
		select {
		case <-commits:
			pause = firstPause / 2
		case <-time.After(pause):
		case <-r.stopping:
		}
	}
}

// look takes a turn if there is something to do. It reports whether waiting rows are left to another relay.
func (r *relay) look() (busy bool, err error) {
	waiting, heldBack, err := r.measure(r.ctx)
	if err != nil || !waiting && (!heldBack || time.Now().Before(r.heldAt) || r.isStopping()) {
		return false, err
	}
	ours, _, err := claim.Take(r.ctx, r.ctx, r.claims, claim.NewRequest(r.cfg.Table, 0, r.cfg.ClaimTimeout))
	if ours == nil {
		return waiting, err
	}
	err = (&turn{relay: r, claim: ours}).run()
	return false, errors.Join(err, ours.Release())
}

// measure reports which tables have a row, and notes the age of the oldest.
func (r *relay) measure(ctx context.Context) (waiting, heldBack bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, statementLimit)
	defer cancel()
	first, firstHeld, err := r.store.ages(ctx)
	switch age := max(first, firstHeld); {
	case err != nil:
	case age < 0:
		r.oldest.Store(nil)
	default:
		r.oldest.Store(new(time.Now().Add(-age)))
	}
	return first >= 0, firstHeld >= 0, err
}

func (r *relay) age() time.Duration {
	if added := r.oldest.Load(); added != nil {
		return time.Since(*added)
	}
	return 0
}

// complain logs one line in ten seconds, however many rows fail.
func (r *relay) complain(text string, args ...any) {
	if time.Since(r.loggedAt) > 10*time.Second && r.ctx.Err() == nil {
		r.loggedAt = time.Now()
		r.log.Error(text, args...)
	}
}

// tidy runs in the background, once enough rows have been deleted.
func (r *relay) tidy() {
	const every = 50_000
	if sent := r.sent.Load(); sent-r.vacuumed >= every && r.vacuuming.CompareAndSwap(false, true) {
		r.vacuumed = sent
		r.running.Go(func() {
			defer r.vacuuming.Store(false)
			if err := r.store.vacuum(r.ctx); err != nil && r.ctx.Err() == nil {
				r.log.Debug("the outbox is left to autovacuum", "error", err)
			}
		})
	}
}
