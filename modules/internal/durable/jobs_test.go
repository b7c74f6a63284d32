package durable

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/jobs"
	"github.com/lastcall/lastcall/modules/redis"
)

func with(job jobs.Job) fx.Option {
	return fx.Options(jobs.Module(), fx.Invoke(func(s *jobs.Scheduler) error { return s.Add(job) }))
}

// onEachStore gives the test a store, and a function that takes a job's claim from its holder.
func onEachStore(t *testing.T, test func(t *testing.T, store fx.Option, claim string, steal func())) {
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		stack, claim := devstack.ForTest(t, devstack.Redis), rand.Text()
		client := goredis.NewClient(&goredis.Options{Addr: stack.Settings()["redis.addrs"]})
		defer client.Close()
		test(t, fx.Options(redis.Module(), stack.Option()), claim, func() {
			if !client.SetXX(t.Context(), "lastcall:1:{"+claim+"}:holder", "another", time.Minute).Val() {
				t.Error("the claim is not under its key")
			}
		})
	})
	onEachDatabase(t, func(t *testing.T, d *database) {
		test(t, d.module(), "report", func() {
			claims := d
			if d.driver == "sqlite" {
				claims = open(t, d.driver, strings.Replace(d.dsn, "?", "-claims?", 1))
			}
			claims.exec("UPDATE lastcall_claims SET holder = 'another'")
		})
	})
}

func TestEachDueTimeIsRunByOneReplica(t *testing.T) {
	onEachStore(t, func(t *testing.T, store fx.Option, claim string, _ func()) {
		var (
			mu   sync.Mutex
			dues []int64
		)
		job := with(jobs.Job{Name: "report", Every: 100 * time.Millisecond, Run: func(ctx context.Context) error {
			mu.Lock()
			defer mu.Unlock()
			dues = append(dues, jobs.Due(ctx).UnixMilli())
			return nil
		}})
		var replicas []*apptest.App
		for range 3 {
			replicas = append(replicas, apptest.Start(t, store, job, config.Set("job.report.claim", claim)))
		}
		for i, r := range replicas { // each takes over from the one before
			apptest.Eventually(t, "further runs", func() bool { mu.Lock(); defer mu.Unlock(); return len(dues) >= 5*(i+1) })
			_, err := r.Halt()
			apptest.Check(t, err)
		}
		if !slices.IsSorted(dues) || len(slices.Compact(slices.Clone(dues))) != len(dues) || slices.ContainsFunc(dues, func(due int64) bool { return due%100 != 0 }) {
			t.Errorf("it ran for %v", dues)
		}
	})
}

func TestAHolderThatLosesItsClaimHasItsContextCancelled(t *testing.T) {
	onEachStore(t, func(t *testing.T, store fx.Option, claim string, steal func()) {
		running, cause := make(chan struct{}), make(chan error)
		app := apptest.Start(t, store, admin.Module(), config.Set("job.report.claim", claim), config.Set("job.report.claim_timeout", "3s"),
			with(jobs.Job{Name: "report", Cron: "@yearly", AtStart: true, Run: func(ctx context.Context) error {
				close(running)
				<-ctx.Done()
				cause <- context.Cause(ctx)
				return nil
			}}))
		<-running
		steal()
		if err := <-cause; !errors.Is(err, jobs.ErrClaimLost) {
			t.Errorf("got %v", err)
		}
		apptest.Eventually(t, "the loss to be counted", func() bool { return figure(t, app, "lastcall_job_claims_lost_total") == 1 })
	})
}

func TestWithNoStoreTheStartFailsAndNamesBothChoices(t *testing.T) {
	job := with(jobs.Job{Name: "report", Every: time.Hour, Run: func(context.Context) error { return nil }})
	apptest.WantError(t, apptest.New(t, job).Start(t.Context()), "sqldb.Module() or redis.Module()", "job.report.every_replica")
	apptest.Start(t, job, config.Set("job.report.every_replica", "true"))
}

func TestAJobThatTakesTheWholeDatabaseKeepsItsClaim(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE notes (n INTEGER)")
		var db *sql.DB
		ended := make(chan error)
		apptest.Start(t, d.module(), fx.Populate(&db), config.Set("sql.max_open", "1"), config.Set("job.report.claim_timeout", "3s"),
			with(jobs.Job{Name: "report", Cron: "@yearly", AtStart: true, Run: func(ctx context.Context) error {
				tx, err := db.BeginTx(ctx, nil)
				if err == nil {
					_, err = tx.ExecContext(ctx, "INSERT INTO notes VALUES (1)")
					time.Sleep(3 * time.Second)
					err = errors.Join(err, tx.Commit())
				}
				ended <- err
				return nil
			}}))
		apptest.Check(t, <-ended)
	})
}
