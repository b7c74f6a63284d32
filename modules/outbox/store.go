package outbox

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/modules/internal/claim"
	"github.com/lastcall/lastcall/modules/internal/tables"
)

const (
	definitions = `created BIGINT NOT NULL, lane BIGINT NOT NULL, topic VARCHAR(249) NOT NULL, message_key {bytes}, message_value {bytes}, extra {bytes} NOT NULL`
	columns     = "created, lane, topic, message_key, message_value, extra"
	held        = "_held"
)

// schemas has the waiting rows in a table with no index but its key, which keeps an insert cheap.
func schemas(cfg Config) []tables.Schema {
	const create = "CREATE TABLE IF NOT EXISTS "
	t := cfg.Table
	return []tables.Schema{claim.Schema, {Name: t, Create: []string{
		create + t + " (id {serial}, " + definitions + ") {options}",
		"!mysql: " + create + t + held + " (id BIGINT NOT NULL PRIMARY KEY, " + definitions + ")",
		"!mysql: CREATE INDEX IF NOT EXISTS " + t + held + "_lane ON " + t + held + " (lane)",
		"mysql: " + create + t + held + " (id BIGINT NOT NULL PRIMARY KEY, " + definitions + ", INDEX (lane)) {options}",
	}}}
}

// A store is the two tables. Its methods' suffix is "" for the waiting rows, or held.
type store struct {
	tables.DB
	table string
}

func (s *store) insert(ctx context.Context, tx Tx, r *row) error {
	_, err := tx.ExecContext(ctx, s.SQL("INSERT INTO "+s.table+" ("+columns+") VALUES ({now}, ?, ?, ?, ?, ?)"), r.lane, r.topic, r.key, r.value, r.extra)
	return err
}

// ages returns how long the first row of each table has been there, or a negative time for an empty table.
func (s *store) ages(ctx context.Context) (waiting, heldBack time.Duration, err error) {
	first := func(suffix string) string {
		return "COALESCE((SELECT ABS({now} - created) FROM " + s.table + suffix + " ORDER BY id LIMIT 1), -1)"
	}
	err = s.QueryRowContext(ctx, s.SQL("SELECT "+first("")+", "+first(held))).Scan(&waiting, &heldBack)
	return waiting * time.Millisecond, heldBack * time.Millisecond, err
}

// maxBytes bounds the memory of one batch.
const maxBytes = 16 << 20

// read returns the first rows after an id. cut says that they were too large to read all.
func (s *store) read(ctx context.Context, suffix string, after int64, most int) (batch []*row, cut bool, err error) {
	rows, err := s.QueryContext(ctx, fmt.Sprintf("SELECT id, %s FROM %s WHERE id > %d ORDER BY id LIMIT %d", columns, s.table+suffix, after, most))
	if err != nil {
		return nil, false, err
	}
	defer rows.Close()
	for size := 0; rows.Next(); {
		r := new(row)
		if err := rows.Scan(&r.id, &r.created, &r.lane, &r.topic, &r.key, &r.value, &r.extra); err != nil {
			return nil, false, err
		}
		r.decode()
		batch, size = append(batch, r), size+len(r.key)+len(r.value)
		if size > maxBytes {
			return batch, true, nil
		}
	}
	return batch, false, rows.Err()
}

// among is a condition for the rows, and its argument. The numbers are the store's own, and not the user's text.
func (s *store) among(column string, rows []*row, of func(*row) int64) (condition string, args []any) {
	var list strings.Builder
	for _, r := range rows {
		list.WriteString("," + strconv.FormatInt(of(r), 10))
	}
	if s.Dialect == tables.Postgres { // its driver would prepare and keep each statement that differs
		return column + " = ANY(CAST(CAST(? AS TEXT) AS BIGINT[]))", []any{"{" + list.String()[1:] + "}"}
	}
	return column + " IN (" + list.String()[1:] + ")", nil
}

func (s *store) these(rows []*row) (condition string, args []any) {
	condition, args = s.among("id", rows, func(r *row) int64 { return r.id })
	if s.Dialect == tables.MySQL { // before version 8, it gives ids out again after a restart
		var latest int64
		for _, r := range rows {
			latest = max(latest, r.created)
		}
		condition += " AND created <= " + strconv.FormatInt(latest, 10)
	}
	return condition, args
}

func (s *store) delete(ctx context.Context, on tables.Execer, suffix string, rows []*row) error {
	if len(rows) == 0 {
		return nil
	}
	condition, args := s.these(rows)
	_, err := s.Change(ctx, on, s.Delete(s.table+suffix)+" WHERE "+condition, args...)
	return err
}

// heldLanes returns those of the rows' lanes that have a held row.
func (s *store) heldLanes(ctx context.Context, batch []*row) (map[int64]bool, error) {
	condition, args := s.among("lane", batch, func(r *row) int64 { return r.lane })
	rows, err := s.QueryContext(ctx, s.SQL("SELECT DISTINCT lane FROM "+s.table+held+" WHERE lane <> 0 AND "+condition), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	lanes := map[int64]bool{}
	for rows.Next() {
		var lane int64
		if err := rows.Scan(&lane); err != nil {
			return nil, err
		}
		lanes[lane] = true
	}
	return lanes, rows.Err()
}

// hold moves rows out of the others' way, if the claim is still ours.
func (s *store) hold(ctx context.Context, ours claim.Request, rows []*row) error {
	tx, err := s.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	condition, args := s.these(rows)
	if _, err := s.Change(ctx, tx, "INSERT INTO "+s.table+held+" (id, "+columns+") SELECT id, "+columns+" FROM "+s.table+" {by key} WHERE "+condition, args...); err != nil {
		return err
	}
	if err := s.delete(ctx, tx, "", rows); err != nil {
		return err
	}
	if kept, err := (claim.SQL{DB: s.DB}).RenewIn(ctx, tx, ours); !kept {
		return errors.Join(claim.ErrLost, err)
	}
	return tx.Commit()
}

// vacuum spares PostgreSQL the deleted rows at the front, which each read would step over until it got to them itself.
func (s *store) vacuum(ctx context.Context) error {
	if s.Dialect != tables.Postgres {
		return nil
	}
	_, err := s.ExecContext(ctx, "VACUUM (SKIP_LOCKED, TRUNCATE false, INDEX_CLEANUP true) "+s.table)
	return err
}
