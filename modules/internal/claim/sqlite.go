package claim

import (
	"context"
	"database/sql"

	"github.com/lastcall/lastcall/modules/internal/tables"
)

// A sideFile keeps claims beside an SQLite database. That has one writer at a time, so a job's
// own transaction would keep its claim from being renewed there.
type sideFile struct{ dsn tables.DSN }

func (f sideFile) with(ctx context.Context, use func(SQL) error) error {
	db := SQL{tables.DB{DB: sql.OpenDB(f.dsn), Dialect: tables.SQLite}}
	defer db.Close()
	if _, err := db.Change(ctx, db, "PRAGMA busy_timeout = 1000; "+Schema.Create[0]); err != nil {
		return err
	}
	return use(db)
}

func (f sideFile) Take(ctx context.Context, r Request) (answer Answer, err error) {
	err = f.with(ctx, func(s SQL) (err error) { answer, err = s.Take(ctx, r); return err })
	return answer, err
}

func (f sideFile) Renew(ctx context.Context, r Request) (kept bool, err error) {
	err = f.with(ctx, func(s SQL) (err error) { kept, err = s.Renew(ctx, r); return err })
	return kept, err
}

func (f sideFile) Release(ctx context.Context, r Request) error {
	return f.with(ctx, func(s SQL) error { return s.Release(ctx, r) })
}
