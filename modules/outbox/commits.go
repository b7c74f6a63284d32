package outbox

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"sync"
	"time"
)

// commits tells the relay when a transaction that has added a message ends. database/sql has no
// hook for that, and not every database has notifications, so it watches the transactions in memory.
type commits struct {
	ended chan struct{} // holds a token after one has
	open  sync.Map      // the transactions that are being watched
}

// A transaction is a *sql.Tx, or something around one.
type transaction interface {
	StmtContext(ctx context.Context, stmt *sql.Stmt) *sql.Stmt
}

// watchInterval is how often an open transaction is looked at, at first.
const watchInterval = time.Millisecond

func newCommits() *commits { return &commits{ended: make(chan struct{}, 1)} }

func (c *commits) expect(tx Tx) {
	watched, ok := tx.(transaction)
	if !ok { // the relay's looks, which grow rarer, have to do
		c.tell()
		return
	}
	if reflect.ValueOf(tx).Comparable() { // one that adds many messages is watched once
		if _, already := c.open.LoadOrStore(tx, nil); already {
			return
		}
	}
	go c.watch(watched)
}

func (c *commits) tell() {
	select {
	case c.ended <- struct{}{}:
	default:
	}
}

// watch has a goroutine to itself, since hasEnded waits while a rollback waits for a statement.
func (c *commits) watch(tx transaction) {
	for began, ended := time.Now(), false; !ended; ended = hasEnded(tx) {
		time.Sleep(min(max(watchInterval, time.Since(began)/100), busyPause))
	}
	if reflect.ValueOf(tx).Comparable() {
		c.open.Delete(tx)
	}
	c.tell()
}

// hasEnded offers the transaction a statement of no database. It refuses that with no I/O,
// and with ErrTxDone once its commit or rollback has begun.
func hasEnded(tx transaction) bool {
	return errors.Is(tx.StmtContext(context.Background(), new(sql.Stmt)).Close(), sql.ErrTxDone)
}
