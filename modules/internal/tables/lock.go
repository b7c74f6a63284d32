package tables

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"hash/crc32"
	"strings"
	"time"
)

// A Lock is held by one connection among all replicas', and is freed when that ends. A statement
// that a killed replica has left running on that connection therefore ends first.
type Lock struct {
	DB   DB
	Name string
	file *sql.DB // for SQLite
}

// SessionLock asks until it gets the lock. A connection that waited in the server would
// deadlock with the holder's CREATE INDEX CONCURRENTLY.
func (l *Lock) SessionLock(ctx context.Context, conn *sql.Conn) error {
	for {
		if got, err := l.try(ctx, conn); got || err != nil {
			return err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return errors.Join(errors.New("another replica, or a job, is still changing the schema"), context.Cause(ctx))
		}
	}
}

func (l *Lock) key() int64 { return int64(crc32.ChecksumIEEE([]byte(l.Name))) }

// mysqlName is the lock's name there, where a lock is the server's and not one database's.
const mysqlName = "CONCAT('lastcall.', SHA1(CONCAT(COALESCE(DATABASE(), ''), '.', ?)))"

func (l *Lock) try(ctx context.Context, conn *sql.Conn) (got bool, err error) {
	switch l.DB.Dialect {
	case Postgres:
		err = conn.QueryRowContext(ctx, "SELECT pg_try_advisory_lock($1)", l.key()).Scan(&got)
	case MySQL:
		err = conn.QueryRowContext(ctx, "SELECT GET_LOCK("+mysqlName+", 0) = 1", l.Name).Scan(&got)
	default:
		return l.tryFile(ctx, conn)
	}
	return got, err
}

// SQLiteFile asks for a database's path, which is empty for one in memory.
const SQLiteFile = "SELECT file FROM pragma_database_list WHERE name = 'main'"

// tryFile takes SQLite's own lock on an empty file beside the database.
func (l *Lock) tryFile(ctx context.Context, conn *sql.Conn) (bool, error) {
	var path string
	if err := conn.QueryRowContext(ctx, SQLiteFile).Scan(&path); err != nil || path == "" {
		return err == nil, err // one in memory is this process's alone
	}
	l.file = sql.OpenDB(DSN{l.DB.Driver(), path + "-lock"})
	l.file.SetMaxOpenConns(1)
	_, err := l.file.ExecContext(ctx, "BEGIN EXCLUSIVE")
	if err == nil {
		return true, nil
	}
	if l.file.Close(); strings.Contains(err.Error(), "database is locked") {
		return false, nil
	}
	return false, err
}

// SessionUnlock frees the lock, and ends the connection, so that what was set on it does not reach the app.
func (l *Lock) SessionUnlock(ctx context.Context, conn *sql.Conn) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	switch { // if one of these fails, the connection's end frees it
	case l.DB.Dialect == Postgres:
		_, _ = conn.ExecContext(ctx, "SELECT pg_advisory_unlock($1)", l.key())
	case l.DB.Dialect == MySQL:
		_, _ = conn.ExecContext(ctx, "SELECT RELEASE_LOCK("+mysqlName+")", l.Name)
	case l.file == nil: // the database is in this connection's memory
		return nil
	default:
		err = l.file.Close()
	}
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	return err
}

// A DSN connects through a driver that has no connector.
type DSN struct {
	Of   driver.Driver
	Name string
}

// Connect opens a connection.
func (c DSN) Connect(context.Context) (driver.Conn, error) { return c.Of.Open(c.Name) }

// Driver returns the driver.
func (c DSN) Driver() driver.Driver { return c.Of }
