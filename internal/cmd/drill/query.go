package drill

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	_ "github.com/go-sql-driver/mysql" // the drivers for DEVSTACK_SQL_DRIVER
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/sys/process"
)

// rows runs q beside the subject. A command's lines are split at white space.
func (s *subject) rows(ctx context.Context, q Query) ([][]string, error) {
	if q.SQL != "" {
		return s.selectRows(ctx, q.SQL)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("sh", "-c", q.Command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, &stdout, &stderr
	app.Configure(cmd, s.servers)
	child, err := process.Start(cmd)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { child.SignalGroup(os.Kill) })()
	if err := child.Wait(); err != nil {
		return nil, fmt.Errorf("%w: %s", cmp.Or(ctx.Err(), err), bytes.TrimSpace(stderr.Bytes()))
	}
	var rows [][]string
	for line := range strings.Lines(stdout.String()) {
		if fields := strings.Fields(line); len(fields) > 0 {
			rows = append(rows, fields)
		}
	}
	return rows, nil
}

func (s *subject) selectRows(ctx context.Context, query string) ([][]string, error) {
	driver, dsn := s.servers["sql.driver"], s.servers["sql.dsn"]
	switch file := strings.TrimPrefix(dsn, "file:"); {
	case driver == "postgres":
		driver = "pgx"
	case driver == "sqlite" && !filepath.IsAbs(file): // the replicas find it from their own directory
		dsn = "file:" + (&url.URL{Path: s.dir}).EscapedPath() + "/" + file
	}
	db, err := sql.Open(driver, dsn)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	result, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	columns, err := result.Columns()
	if err != nil {
		return nil, err
	}
	cells, into := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		into[i] = &cells[i]
	}
	var rows [][]string
	for result.Next() {
		if err := result.Scan(into...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.String
		}
		rows = append(rows, row)
	}
	return rows, result.Err()
}

// countHandled reads the rows of the handled query: text that holds an id and,
// optionally, how many times it was handled. Rows without an id of this drill
// are someone else's.
func (l *ledger) countHandled(rows [][]string) (map[id]int, error) {
	counts := map[id]int{}
	for _, row := range rows {
		if len(row) == 0 {
			continue
		}
		found := l.pattern.FindString(row[0])
		if found == "" {
			continue
		}
		times := 1
		if len(row) > 1 {
			var err error
			if times, err = strconv.Atoi(row[1]); err != nil || times < 0 || len(row) > 2 {
				return nil, fmt.Errorf("handled gave the row %q; want an id, or an id and a count", row)
			}
		}
		counts[id(found)] += times
	}
	return counts, nil
}
