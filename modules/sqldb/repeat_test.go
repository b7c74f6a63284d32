package sqldb_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/probe/storetest"
	"github.com/lastcall/lastcall/modules/sqldb"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

// A saboteur ends a connection in the place of a reply.
type saboteur struct {
	countdown atomic.Int64 // the request that brings it to 0 loses its reply
}

func (s *saboteur) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return &sabotagedConn{Conn: conn, saboteur: s}, nil
}

func (s *saboteur) option() fx.Option {
	return fx.Options(
		config.Adjust("sql", func(c *pgx.ConnConfig) { c.DialFunc = s.dial }),
		config.Adjust("sql", func(c *mysql.Config) { c.DialFunc = s.dial }))
}

type sabotagedConn struct {
	net.Conn
	saboteur *saboteur
	doomed   atomic.Bool
}

func (c *sabotagedConn) Write(p []byte) (int, error) {
	if c.saboteur.countdown.Add(-1) == 0 {
		c.doomed.Store(true)
	}
	return c.Conn.Write(p)
}

func (c *sabotagedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p) // The server has answered, so it has run the request.
	if c.doomed.Load() {
		return 0, io.EOF
	}
	return n, err
}

// database/sql runs a statement again if the driver returns ErrBadConn. This
// pins that our drivers return it only for a statement that they have not sent.
func TestStatementWhoseReplyIsLostRunsOnce(t *testing.T) {
	onEachServer(t, realserver.Options{}, func(t *testing.T, r realDB) {
		ctx, table, network := t.Context(), storetest.Name(), &saboteur{}
		var db *sql.DB
		apptest.Start(t, sqldb.Module(), r.settings(), network.option(), fx.Populate(&db))
		_, err := db.ExecContext(ctx, "CREATE TABLE "+table+" (n INT)")
		must(t, err)
		driver, _ := r.DSN()
		insert := "INSERT INTO " + table + " VALUES (" + map[string]string{"postgres": "$1", "mysql": "?"}[driver] + ")"

		n := 0
		for name, run := range map[string]func() error{
			"Exec": func() error {
				_, err := db.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s VALUES (%d)", table, n))
				return err
			},
			"Exec with arguments": func() error {
				_, err := db.ExecContext(ctx, insert, n)
				return err
			},
			"Query": func() error { return db.QueryRowContext(ctx, insert+" RETURNING n", n).Scan(new(int)) },
			"Stmt": func() error {
				stmt, err := db.PrepareContext(ctx, insert)
				if err != nil {
					return err
				}
				defer stmt.Close()
				_, err = stmt.ExecContext(ctx, n)
				return err
			},
			"Tx": func() error {
				tx, err := db.BeginTx(ctx, nil)
				if err != nil {
					return err
				}
				defer tx.Rollback() //nolint:errcheck // it fails after a commit
				if _, err := tx.ExecContext(ctx, insert, n); err != nil {
					return err
				}
				return tx.Commit()
			},
		} {
			ranAndFailed := false
			for lost := range int64(8) { // each of its requests in turn
				n++
				network.countdown.Store(lost + 1)
				err := run()
				network.countdown.Store(0)
				var rows int
				apptest.Eventually(t, "the rows are counted", func() bool { // The loss may have been left for this query to find.
					return db.QueryRowContext(ctx, fmt.Sprintf("SELECT COUNT(*) FROM %s WHERE n = %d", table, n)).Scan(&rows) == nil
				})
				if rows > 1 || rows == 0 && err == nil {
					t.Errorf("%s, reply %d lost: it ran %d times; error: %v", name, lost+1, rows, err)
				}
				ranAndFailed = ranAndFailed || rows == 1 && err != nil
			}
			if !ranAndFailed {
				t.Errorf("%s never lost the reply to its insert", name)
			}
		}
	})
}
