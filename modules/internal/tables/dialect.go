// Package tables keeps the tables that modules have in an app's own database, on PostgreSQL, MySQL and SQLite.
package tables

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
)

// A Dialect is a kind of database.
type Dialect string

// The dialects. MySQL stands for MariaDB too.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql"
	SQLite   Dialect = "sqlite"
)

// A DB is a database whose dialect is known.
type DB struct {
	*sql.DB
	Dialect
}

// Ask learns the dialect from the server, so that the driver may be any, and wrapped in anything.
func Ask(ctx context.Context, db *sql.DB) (DB, error) {
	var version string
	err := db.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	switch {
	case err == nil && strings.Contains(version, "PostgreSQL"):
		return DB{db, Postgres}, nil
	case err == nil && version != "" && '0' <= version[0] && version[0] <= '9':
		return DB{db, MySQL}, nil
	case err == nil:
		return DB{}, fmt.Errorf("the database is %.60q; it must be PostgreSQL, MySQL, MariaDB or SQLite", version)
	case db.QueryRowContext(ctx, "SELECT sqlite_version()").Scan(&version) == nil:
		return DB{db, SQLite}, nil
	}
	return DB{}, fmt.Errorf("ask the database for its version: %w", err)
}

var words = map[Dialect]*strings.Replacer{
	Postgres: strings.NewReplacer("{serial}", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "{bytes}", "BYTEA", "{options}", "",
		"{insert}", "INSERT", "{unless there}", "ON CONFLICT DO NOTHING", "{by key}", "",
		"{now}", "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"),
	MySQL: strings.NewReplacer("{serial}", "BIGINT AUTO_INCREMENT PRIMARY KEY", "{bytes}", "LONGBLOB", "{options}", "ENGINE=InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
		"{insert}", "INSERT IGNORE", "{unless there}", "", "{by key}", "FORCE INDEX (PRIMARY)",
		"{now}", "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)"),
	SQLite: strings.NewReplacer("{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT", "{bytes}", "BLOB", "{options}", "",
		"{insert}", "INSERT", "{unless there}", "ON CONFLICT DO NOTHING", "{by key}", "",
		"{now}", "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"),
}

// SQL puts a statement into the dialect. It has ? for each argument, and these words:
//
//	{now}                        the database's own time, in Unix milliseconds
//	{insert} … {unless there}    an INSERT that leaves an existing row alone
//	{by key}                     after a table: keeps MySQL from scanning it, and so waiting for others' rows
//	{serial}, {bytes}, {options} in a CREATE TABLE
func (d Dialect) SQL(statement string) string {
	statement = words[d].Replace(statement)
	for n := 1; d == Postgres && strings.Contains(statement, "?"); n++ {
		statement = strings.Replace(statement, "?", "$"+strconv.Itoa(n), 1)
	}
	return statement
}

// Delete begins a statement that deletes rows by their primary key.
func (d Dialect) Delete(table string) string {
	if d == MySQL { // only this form takes a hint
		return "DELETE " + table + " FROM " + table + " {by key}"
	}
	return "DELETE FROM " + table
}

// An Execer is a database or a transaction.
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Change runs a statement, and reports whether it has changed a row.
func (d Dialect) Change(ctx context.Context, on Execer, statement string, args ...any) (bool, error) {
	result, err := on.ExecContext(ctx, d.SQL(statement), args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}
