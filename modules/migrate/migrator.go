package migrate

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"sync/atomic"
	"testing/fstest"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/tables"
)

type migrator struct {
	cfg     Config
	db      *sql.DB
	schemas []tables.Schema // of the other modules
	log     *slog.Logger

	version, applied atomic.Int64
}

var dialects = map[tables.Dialect]goose.Dialect{tables.Postgres: goose.DialectPostgres, tables.MySQL: goose.DialectMySQL, tables.SQLite: goose.DialectSQLite3}

func (m *migrator) run(ctx context.Context, files fstest.MapFS) error {
	if !m.cfg.Only { // each module sees to its own
		m.schemas = nil
	}
	db, err := tables.Open(ctx, m.db, m.schemas...)
	if err != nil || len(files) == 0 {
		return err
	}
	provider, err := goose.NewProvider(dialects[db.Dialect], m.db, files, goose.WithTableName(m.cfg.Table), goose.WithAllowOutofOrder(m.cfg.OutOfOrder),
		goose.WithSessionLocker(locker{&tables.Lock{DB: db, Name: m.cfg.Table}, ctx}), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	// An older replica has nothing to apply, and must not wait for a newer one's lock.
	applied, newest := m.versions(ctx)
	if err := m.checkNames(ctx, db, provider.ListSources(), applied); err != nil {
		return err
	}
	sources := provider.ListSources()
	for i, s := range sources {
		switch {
		case applied[s.Version]:
			continue
		case !slices.ContainsFunc(sources[i:], func(s *goose.Source) bool { return !isBlank(files[s.Path].Data) }):
			m.log.Info("a migration has no statements yet, and is left for later", "file", s.Path) // once recorded, it would never be run
			continue
		case !m.cfg.AtStart && !m.cfg.Only:
			return fmt.Errorf("%s has not been applied, and migrate.at_start is false; run the program with migrate.only first", s.Path)
		case s.Version < newest && !m.cfg.OutOfOrder:
			return fmt.Errorf("%s has not been applied, though version %d has; give it a later number, or set migrate.out_of_order", s.Path, newest)
		}
		if err := m.apply(ctx, db, provider, s, files[s.Path].Data); err != nil {
			return fmt.Errorf("%s: %w", s.Path, err)
		}
		if applied, newest = m.versions(ctx); !applied[s.Version] {
			return errors.Join(fmt.Errorf("%s does not show %s as applied", m.cfg.Table, s.Path), ctx.Err())
		}
	}
	m.version.Store(newest)
	return m.checkNames(ctx, db, provider.ListSources(), applied) // another may have been quicker
}

// versions returns those that are known to have been applied, and the highest. goose's own ways
// to ask would create its table, with no lock.
func (m *migrator) versions(ctx context.Context) (applied map[int64]bool, newest int64) {
	rows, err := m.db.QueryContext(ctx, "SELECT version_id, is_applied FROM "+m.cfg.Table+" ORDER BY id")
	if err != nil {
		return nil, 0
	}
	defer rows.Close()
	applied = map[int64]bool{}
	for rows.Next() {
		var (
			version int64
			is      bool
		)
		if rows.Scan(&version, &is) == nil {
			applied[version] = is
		}
	}
	if rows.Err() != nil {
		return nil, 0
	}
	for version, is := range applied {
		if is {
			newest = max(newest, version)
		}
	}
	return applied, newest
}

var noTransaction = regexp.MustCompile(`(?im)^--\s*\+goose\s+no transaction`)

// apply does nothing if another replica has applied the file meanwhile.
func (m *migrator) apply(ctx context.Context, db tables.DB, provider *goose.Provider, s *goose.Source, text []byte) error {
	if _, err := tables.Open(ctx, m.db, names); err != nil {
		return err
	}
	if db.Dialect == tables.MySQL || noTransaction.Match(text) { // cancelled, it would take effect and not be recorded
		ctx = context.WithoutCancel(ctx)
	}
	began := time.Now()
	_, err := provider.ApplyVersion(ctx, s.Version, true)
	switch failed, partial := errors.AsType[*goose.PartialError](err); {
	case partial && db.Dialect == tables.MySQL:
		return fmt.Errorf("%w; MySQL keeps the tables that the statements before this one have changed, so undo those before the next try", failed.Err)
	case partial:
		return failed.Err
	case errors.Is(err, goose.ErrAlreadyApplied):
		return nil
	case err != nil && err != sql.ErrConnDone: //nolint:errorlint // alone, it comes from closing the connection that the lock has ended
		return err
	}
	m.applied.Add(1)
	m.log.Info("migrated", "file", s.Path, "duration", time.Since(began).Round(time.Millisecond))
	return m.saveName(ctx, db, s)
}

// A locker waits only for as long as the start goes on, even for a file that would be finished after that.
type locker struct {
	*tables.Lock
	start context.Context
}

func (l locker) SessionLock(_ context.Context, conn *sql.Conn) error {
	return l.Lock.SessionLock(l.start, conn)
}

func (m *migrator) samples() []metric.Sample {
	return []metric.Sample{
		{Name: "lastcall_migrate_version", Help: "The database's highest migration when this replica started.", Value: float64(m.version.Load())},
		{Name: "lastcall_migrate_applied_total", Help: "Migrations that this replica has applied.", Value: float64(m.applied.Load())},
	}
}
