package drill

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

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

// A handling is how often a piece of work was done, and how often it came again and changed nothing.
type handling struct{ times, absorbed int }

// countHandled reads the rows of the handled query: text that holds an id and, optionally,
// the counts of a handling. Rows without an id of this drill are someone else's.
func (l *ledger) countHandled(rows [][]string) (map[id]handling, error) {
	all := map[id]handling{}
	for _, row := range rows {
		found := l.idIn(row)
		if found == "" {
			continue
		}
		counts := []int{1, 0}
		for i, cell := range row[1:] {
			n, err := strconv.Atoi(cell)
			if err != nil || n < 0 || i >= len(counts) {
				return nil, fmt.Errorf("handled gave the row %q; want an id, and up to two counts", row)
			}
			counts[i] = n
		}
		all[found] = handling{all[found].times + counts[0], all[found].absorbed + counts[1]}
	}
	return all, nil
}

func (l *ledger) idIn(row []string) id {
	if len(row) == 0 {
		return ""
	}
	return id(l.pattern.FindString(row[0]))
}

func (d *drill) ask(ctx context.Context, key string, q Query) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, d.Timeout)
	defer cancel()
	rows, err := d.subject.rows(ctx, q)
	if err != nil {
		return nil, fmt.Errorf("%s, in the drill file: %w", key, err)
	}
	return rows, nil
}

// noteEarlierRows keeps what earlier drills have left from being blamed on this one. It comes before any replica starts.
func (d *drill) noteEarlierRows(ctx context.Context) {
	d.record.earlier = map[[2]string]int{}
	for name, q := range d.File.Never {
		rows, _ := d.ask(ctx, name, q) // an empty database has no tables yet
		for _, row := range rows {
			d.record.earlier[[2]string{"never: " + name, strings.Join(row, " ")}]++
		}
	}
}

// rehearse runs the queries before the load, since a mistake should not wait for the end of a long drill.
func (d *drill) rehearse(ctx context.Context) error {
	for key, q := range d.File.queries() {
		if _, err := d.ask(ctx, key, q); err != nil && d.From == "" { // else it may need a migration that is still to come
			return err
		}
	}
	return nil
}

// settle waits while accepted requests are still being handled. Work that is safe in an outbox or a topic is not lost.
func (d *drill) settle(ctx context.Context) {
	const patience = 30 * time.Second // a killed member keeps its partitions until its session times out
	left, moved := len(d.ledger.requests), time.Now()
	for d.File.Handled != nil && left > 0 && time.Since(moved) < min(patience, d.Timeout) && sleep(ctx, 250*time.Millisecond) {
		rows, _ := d.ask(ctx, "handled", *d.File.Handled) // inspect reports an error
		handled, _ := d.ledger.countHandled(rows)
		if now := len(slices.DeleteFunc(slices.Clone(d.ledger.requests), func(i id) bool { return handled[i].times > 0 })); now < left {
			left, moved = now, time.Now()
		}
	}
}

// inspect runs the queries for the count.
func (d *drill) inspect(ctx context.Context) error {
	queries := d.File.queries()
	for _, key := range slices.Sorted(maps.Keys(queries)) {
		rows, err := d.ask(ctx, key, queries[key])
		switch {
		case err != nil:
		case key == "handled":
			d.record.handled, err = d.ledger.countHandled(rows)
		case key == "order":
			for _, row := range rows {
				if id := d.ledger.idIn(row); id != "" {
					d.record.order = append(d.record.order, id)
				}
			}
		default:
			d.record.violations = append(d.record.violations, d.violation(key, rows))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *drill) violation(key string, rows [][]string) Violation {
	v := Violation{Name: strings.TrimPrefix(key, "never: ")}
	for _, row := range rows {
		seen := [2]string{key, strings.Join(row, " ")}
		if d.record.earlier[seen]--; d.record.earlier[seen] >= 0 {
			v.Earlier++
			continue
		}
		v.Rows, v.First = v.Rows+1, cmp.Or(v.First, seen[1])
	}
	return v
}
