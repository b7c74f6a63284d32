package claim

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/lastcall/lastcall/modules/internal/tables"
)

// Schema has a row for each claim. Its column changes only makes every update one that MySQL counts.
var Schema = tables.Schema{Name: "lastcall_claims", Create: []string{`CREATE TABLE IF NOT EXISTS lastcall_claims (
	name VARCHAR(512) NOT NULL PRIMARY KEY, holder VARCHAR(32) NOT NULL, expires BIGINT NOT NULL, due BIGINT NOT NULL, changes BIGINT NOT NULL) {options}`}}

// SQL keeps claims in a database that has [Schema].
type SQL struct{ tables.DB }

// InSQL returns a database as a source.
func InSQL(name string, db *sql.DB) Source {
	return Source{name, func(ctx context.Context) (Store, error) {
		var path string
		opened, err := tables.Open(ctx, db, Schema)
		if err == nil && opened.Dialect == tables.SQLite {
			err = db.QueryRowContext(ctx, tables.SQLiteFile).Scan(&path)
		}
		if path != "" {
			return sideFile{tables.DSN{Of: db.Driver(), Name: path + "-claims"}}, err
		}
		return SQL{opened}, err
	}}
}

// Take looks first, so that those who lose write nothing.
func (s SQL) Take(ctx context.Context, r Request) (Answer, error) {
	var (
		holder    string
		due, left int64
	)
	err := s.QueryRowContext(ctx, s.SQL("SELECT holder, due, expires - {now} FROM lastcall_claims WHERE name = ?"), r.Name).Scan(&holder, &due, &left)
	if errors.Is(err, sql.ErrNoRows) {
		_, err = s.Change(ctx, s, "{insert} INTO lastcall_claims (name, holder, expires, due, changes) VALUES (?, '', 0, 0, 0) {unless there}", r.Name)
	}
	ours := holder == r.Holder // as after a reply that was lost
	switch {
	case err != nil:
		return Busy, err
	case !ours && r.Due != 0 && due >= r.Due:
		return Done, nil
	case !ours && left > 0:
		return Busy, nil
	}
	taken, err := s.Change(ctx, s, `UPDATE lastcall_claims SET holder = ?, expires = {now} + ?, due = ?, changes = changes + 1
		WHERE name = ? AND due = ? AND (expires <= {now} OR holder = ?)`, r.Holder, r.Term.Milliseconds(), max(r.Due, due), r.Name, due, r.Holder)
	if !taken {
		return Busy, err
	}
	return Taken, err
}

// Renew keeps the claim for a further term.
func (s SQL) Renew(ctx context.Context, r Request) (bool, error) {
	conn, err := urgently(ctx, s.DB.DB)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	return s.RenewIn(ctx, conn, r)
}

var widening sync.Mutex

// urgently returns a connection even if the pool is in full use, as by the very work that the claim is for.
// The pool closes one that is over its limit when it is given back.
func urgently(ctx context.Context, db *sql.DB) (*sql.Conn, error) {
	widening.Lock()
	pool := db.Stats()
	if pool.MaxOpenConnections == 0 || pool.InUse < pool.MaxOpenConnections {
		widening.Unlock()
		return db.Conn(ctx)
	}
	defer widening.Unlock()
	db.SetMaxOpenConns(min(pool.InUse+1, pool.MaxOpenConnections+4)) // a query may have taken an earlier extra one
	defer db.SetMaxOpenConns(pool.MaxOpenConnections)
	return db.Conn(ctx)
}

// RenewIn is Renew in a transaction, which nobody can then take the claim before.
func (s SQL) RenewIn(ctx context.Context, tx tables.Execer, r Request) (bool, error) {
	return s.Change(ctx, tx, "UPDATE lastcall_claims SET expires = {now} + ?, changes = changes + 1 WHERE name = ? AND holder = ?", r.Term.Milliseconds(), r.Name, r.Holder)
}

// Release frees the claim, if it is still the holder's.
func (s SQL) Release(ctx context.Context, r Request) error {
	_, err := s.Change(ctx, s, "UPDATE lastcall_claims SET holder = '', expires = 0 WHERE name = ? AND holder = ?", r.Name, r.Holder)
	return err
}
