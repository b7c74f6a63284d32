package tables

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"go.uber.org/fx"
)

// version is that of every module's tables. The table lastcall_versions holds it for each.
const version = 1

// A Schema is one module's tables.
type Schema struct {
	Name string // that of its main table
	// Create are statements for [Dialect.SQL], each safe to repeat. One that begins with
	// the name of a dialect and a colon is for that alone, and with "!" before it for the others.
	Create []string
}

// Offer lets the migrate module create the tables of the app's T too, since a deploy job may
// have rights that the replicas lack.
func Offer[T any](schema func(T) []Schema) fx.Option {
	return fx.Provide(fx.Annotate(schema, fx.ResultTags(`group:"lastcall.tables,flatten"`)))
}

// All takes what the app's modules have offered.
type All struct {
	fx.In
	Schemas []Schema `group:"lastcall.tables"`
}

// Open returns the database once it has the schemas' tables. It changes nothing if they are there.
func Open(ctx context.Context, plain *sql.DB, schemas ...Schema) (DB, error) {
	db, err := Ask(ctx, plain)
	for _, s := range schemas {
		if err != nil {
			break
		}
		var found int
		if db.QueryRowContext(ctx, db.SQL("SELECT version FROM lastcall_versions WHERE name = ?"), s.Name).Scan(&found) != nil {
			err = db.create(ctx, s)
		} else if found > version {
			err = fmt.Errorf("the table %s has version %d, from a later Lastcall; this one has version %d", s.Name, found, version)
		}
	}
	return db, err
}

// create takes a lock, since PostgreSQL fails one of two that create a table at once, IF NOT EXISTS or not.
func (db DB) create(ctx context.Context, s Schema) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("create the table %s: %w", s.Name, err)
		}
	}()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	lock := &Lock{DB: db, Name: "lastcall_versions"}
	if err := lock.SessionLock(ctx, conn); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.SessionUnlock(ctx, conn)) }()
	const versions = "CREATE TABLE IF NOT EXISTS lastcall_versions (name VARCHAR(64) NOT NULL PRIMARY KEY, version INTEGER NOT NULL) {options}"
	for _, statement := range append([]string{versions}, s.Create...) {
		if only, rest, limited := strings.Cut(statement, ": "); limited {
			if strings.HasPrefix(only, "!") == (strings.TrimPrefix(only, "!") == string(db.Dialect)) {
				continue
			}
			statement = rest
		}
		if _, err := conn.ExecContext(ctx, db.SQL(statement)); err != nil {
			return err
		}
	}
	_, err = db.Change(ctx, conn, "{insert} INTO lastcall_versions (name, version) VALUES (?, ?) {unless there}", s.Name, version)
	return err
}

// Program names the service, so that two which share a store do not take each other's records for their own.
func Program() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != "" && info.Path != "command-line-arguments" {
		return info.Path
	}
	return filepath.Base(os.Args[0])
}
