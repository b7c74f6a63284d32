package durable

import (
	"context"
	"database/sql"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/tables"
	"github.com/lastcall/lastcall/modules/migrate"
	"github.com/lastcall/lastcall/modules/once"
)

type files map[string]string

// None of these could be applied twice.
var first = files{
	"00001_notes.sql":     "-- +goose Up\nCREATE TABLE notes (n INTEGER);\n-- +goose Down\nDROP TABLE notes;\n",
	"sub/00003_first.SQL": "\ufeff-- +goose Up\r\nINSERT INTO notes\r\nVALUES (1);\r\n",
}

func (f files) and(name, statement string) files {
	more := maps.Clone(f)
	more[name] = "-- +goose Up\n" + statement + "\n"
	return more
}

func (f files) on(d *database) fx.Option {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fx.Options(d.module(), migrate.Module(), migrate.Files(fsys))
}

func TestReplicasThatStartTogetherApplyEachMigrationOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		var starts sync.WaitGroup
		for range 4 {
			app := apptest.New(t, first.on(d), once.Module(), config.Set("sql.max_open", "1"), fx.Invoke(func(c *lifecycle.Container) {
				c.Append(lifecycle.Hook{Name: "work", Stage: lifecycle.Worker, OnStart: func(ctx context.Context) error {
					return d.QueryRowContext(ctx, "SELECT n FROM notes").Scan(new(int))
				}})
			}))
			starts.Go(func() {
				if err := app.Start(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		starts.Wait()
		d.expect("notes", 1)
		d.expect("goose_db_version", 3) // and goose's own row
	})
}

func TestAnOlderReplicaStartsBesideANewerSchemaEvenWhileThatIsBeingChanged(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		apptest.Start(t, first.and("00004_more.sql", "ALTER TABLE notes ADD COLUMN m INTEGER;").on(d))
		db, err := tables.Ask(t.Context(), d.DB)
		apptest.Check(t, err)
		conn, err := d.Conn(t.Context())
		apptest.Check(t, err)
		defer conn.Close()
		lock := &tables.Lock{DB: db, Name: "goose_db_version"}
		apptest.Check(t, lock.SessionLock(t.Context(), conn))
		if got := figure(t, apptest.Start(t, first.on(d), admin.Module()), "lastcall_migrate_version"); got != 4 {
			t.Errorf("got the version %v", got)
		}
		newer := apptest.New(t, first.and("00005_last.sql", "SELECT 1;").on(d), config.Set("startup.timeout", "300ms"))
		apptest.WantError(t, newer.Start(t.Context()), "migrate")
		apptest.Check(t, lock.SessionUnlock(t.Context(), conn))
	})
}

func TestAMigrationThatCannotBeAppliedFailsTheStartAndIsNamed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		apptest.Start(t, first.on(d))
		for want, f := range map[string]files{
			"00004_bad.sql: ": first.and("00004_bad.sql", "INSERT INTO notes VALUES (2);\nINSERT INTO missing VALUES (1);"),
			"00004_open.sql":  first.and("00004_open.sql", "SELECT 1"),
			"00002_late.sql has not been applied, though":  first.and("00002_late.sql", "SELECT 1;"),
			"3_again.sql and sub/00003_first.SQL have one": first.and("3_again.sql", "SELECT 1;"),
			"notes.sql needs a name":                       first.and("notes.sql", "SELECT 1;"),
			`4_plain.sql needs the line "-- +goose Up"`:    {"4_plain.sql": "SELECT 1;"},
		} {
			apptest.WantError(t, apptest.New(t, f.on(d)).Start(t.Context()), want)
		}
		d.expect("notes", 1)
	})
}

func TestAJobMigratesStartsNothingElseAndEnds(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		service := fx.Options(first.on(d), once.Module(), admin.Module(), config.Set("migrate.at_start", "false"))
		apptest.WantError(t, apptest.New(t, first.on(d), config.Set("migrate.at_start", "false")).Start(t.Context()), "00001_notes.sql has not been applied", "migrate.only")

		job := apptest.Start(t, service, config.Set("migrate.only", "true"))
		if signal := <-job.Wait(); signal.ExitCode != 0 {
			t.Errorf("got %+v", signal)
		}
		report, err := job.Halt()
		var steps []string
		for _, s := range report.Steps {
			steps = append(steps, s.Name)
		}
		if err != nil || strings.Join(steps, " ") != "migrate sql" {
			t.Errorf("it ran %v, and ended with %v", steps, err)
		}
		d.expect("lastcall_once", 0) // the replicas need no right to create it
		apptest.Start(t, service)
	})
}

func TestAnotherFileUnderAnAppliedNumberIsRefused(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		apptest.Start(t, first.on(d))
		other := files{}.and("1_bills.sql", "CREATE TABLE bills (n INTEGER);").and("4_more.sql", "INSERT INTO notes VALUES (2);")
		apptest.WantError(t, apptest.New(t, other.on(d)).Start(t.Context()), "1_bills.sql", "00001_notes.sql", "migrate.table")
		d.expect("notes", 1)
		apptest.Start(t, other.on(d), config.Set("migrate.table", "billing_versions"))
		d.expect("bills", 0)
	})
}

func TestAMigrationsSessionEndsWithIt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		var db *sql.DB
		apptest.Start(t, files{}.and("1_session.sql", "CREATE TEMPORARY TABLE own (n INTEGER);").on(d), config.Set("sql.max_open", "1"), fx.Populate(&db))
		if _, err := db.Exec("DELETE FROM own"); err == nil {
			t.Error("the app has the migration's connection")
		}
	})
}

func TestAnInterruptedStartFinishesAFileThatCannotBeRolledBack(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		wait := map[string]string{"mysql": "SELECT SLEEP(0.5);", "postgres": "SELECT pg_sleep(0.5);",
			"sqlite": "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 100000) SELECT count(*) FROM c;"}[d.driver]
		f := files{"1_slow.sql": "-- +goose NO TRANSACTION\n-- +goose Up\nCREATE TABLE begun (n INTEGER);\n" + wait + "\n"}
		ctx, interrupt := context.WithCancel(t.Context())
		app, ended := apptest.New(t, f.on(d)), make(chan error)
		go func() { ended <- app.Start(ctx) }()
		apptest.Eventually(t, "the file to begin", func() bool { return d.QueryRow("SELECT count(*) FROM begun").Scan(new(int)) == nil })
		interrupt()
		<-ended
		apptest.Start(t, f.on(d)) // which would fail to create the table again
	})
}
