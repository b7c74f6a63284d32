package once

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/tables"
)

var schema = tables.Schema{Name: "lastcall_once", Create: []string{
	`!mysql: CREATE TABLE IF NOT EXISTS lastcall_once (` + columns + `)`,
	`!mysql: CREATE INDEX IF NOT EXISTS lastcall_once_expires ON lastcall_once (expires)`,
	`mysql: CREATE TABLE IF NOT EXISTS lastcall_once (` + columns + `, INDEX (expires)) {options}`,
}}

const columns = `id VARCHAR(64) NOT NULL PRIMARY KEY, label VARCHAR(100) NOT NULL, expires BIGINT NOT NULL, repeats INTEGER NOT NULL, answer {bytes}`

// Records remember what has been done. They are safe for concurrent use.
type Records struct {
	cfg   Config
	plain *sql.DB
	log   *slog.Logger

	db       atomic.Pointer[tables.DB] // set at the start
	end      context.CancelFunc
	expiring sync.WaitGroup

	running sync.Map // by key, a channel that is closed when this replica's request with it ends

	repeats, conflicts, refusals atomic.Int64
}

var errNotStarted = errors.New("once: the step has not started")

// Do runs work in a transaction with a record of id, unless there is one. If work fails, neither is stored.
// label is kept beside the record for operators, such as an order's number.
func (r *Records) Do(ctx context.Context, id, label string, work func(context.Context, *sql.Tx) error) error {
	db := r.db.Load()
	if db == nil {
		return errNotStarted
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	key := digest(r.cfg.Scope, "work", id)
	first, err := r.record(ctx, tx, key, label, r.cfg.KeepMessages)
	switch {
	case err != nil:
	case first:
		if err = work(ctx, tx); err == nil && db.Dialect == tables.MySQL {
			err = r.finish(ctx, tx, key, []byte("{}"))
		}
	case db.Dialect == tables.MySQL: // record has counted it
		r.repeats.Add(1)
	default:
		r.repeats.Add(1)
		_, err = db.Change(ctx, tx, "UPDATE lastcall_once SET repeats = repeats + 1 WHERE id = ?", key)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// record waits for a transaction that has the same key to end, and reports whether the key is new.
func (r *Records) record(ctx context.Context, tx *sql.Tx, key, label string, keep time.Duration) (first bool, err error) {
	label = strings.ToValidUTF8(strings.ReplaceAll(label[:min(len(label), 100)], "\x00", ""), "")
	const insert = "INSERT INTO lastcall_once (id, label, expires, repeats) VALUES (?, ?, {now} + ?, 0) "
	db := r.db.Load()
	if db.Dialect != tables.MySQL {
		return db.Change(ctx, tx, insert+"{unless there}", key, label, keep.Milliseconds())
	}
	// INSERT IGNORE would take a shared lock, and two that hold it would deadlock. An update counts as two rows.
	result, err := tx.ExecContext(ctx, db.SQL(insert+"ON DUPLICATE KEY UPDATE repeats = repeats + 1"), key, label, keep.Milliseconds())
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n == 1, err
}

// finish stores the answer. It fails if the record is gone: MySQL ends a transaction that
// deadlocks, and runs later statements without one.
func (r *Records) finish(ctx context.Context, tx *sql.Tx, key string, answer []byte) error {
	stored, err := r.db.Load().Change(ctx, tx, "UPDATE lastcall_once SET answer = ? WHERE id = ? AND answer IS NULL", answer, key)
	if err == nil && !stored {
		return errors.New("the database has rolled the transaction back")
	}
	return err
}

func (r *Records) start(ctx context.Context) error {
	db, err := tables.Open(ctx, r.plain, schema)
	if err != nil {
		return err
	}
	r.db.Store(&db)
	ctx, r.end = context.WithCancel(context.Background())
	r.expiring.Go(func() {
		for pause := min(time.Minute, r.cfg.KeepRequests, r.cfg.KeepMessages); ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			if err := expire(ctx, db); err != nil && ctx.Err() == nil {
				r.log.Warn("expired records not deleted", "error", err)
			}
		}
	})
	return nil
}

func (r *Records) stop(context.Context) error {
	r.end()
	r.expiring.Wait()
	return nil
}

// expire deletes by key and in small steps, so that it locks nothing that a request needs.
func expire(ctx context.Context, db tables.DB) error {
	const most = 500
	for {
		keys, err := expired(ctx, db, most)
		if err == nil && len(keys) > 0 {
			_, err = db.Change(ctx, db, db.Delete("lastcall_once")+" WHERE id IN (?"+strings.Repeat(", ?", len(keys)-1)+") AND expires < {now}", keys...)
		}
		if err != nil || len(keys) < most {
			return err
		}
	}
}

func expired(ctx context.Context, db tables.DB, most int) (keys []any, err error) {
	// As a subquery, the time is one that PostgreSQL can look up in the index.
	rows, err := db.QueryContext(ctx, db.SQL("SELECT id FROM lastcall_once WHERE expires < (SELECT {now}) ORDER BY expires LIMIT ?"), most)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var key string
		if err := rows.Scan(&key); err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, rows.Err()
}

func (r *Records) samples() []metric.Sample {
	return []metric.Sample{
		{Name: "lastcall_once_repeats_total", Help: "Messages and requests that had been handled before.", Value: float64(r.repeats.Load())},
		{Name: "lastcall_once_conflicts_total", Help: "Requests that were refused for another request's key.", Value: float64(r.conflicts.Load())},
		{Name: "lastcall_once_refusals_total", Help: "Requests that were refused because the database was slow or had failed.", Value: float64(r.refusals.Load())},
	}
}
