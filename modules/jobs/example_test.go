package jobs_test

import (
	"context"
	"fmt"
	"log"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/jobs"
)

// Archive stands for a table whose rows are moved a chunk at a time.
type Archive struct{ begun chan struct{} }

func (a *Archive) MoveChunk(ctx context.Context) (more bool, err error) {
	close(a.begun)
	<-lifecycle.Stopping(ctx)
	fmt.Println("the chunk is finished")
	return true, nil
}

func addJobs(s *jobs.Scheduler, a *Archive) error {
	return s.Add(jobs.Job{Name: "archive", Cron: "30 2 * * *", AtStart: true, Run: func(ctx context.Context) error {
		for {
			// One transaction moves a chunk and saves the place.
			if more, err := a.MoveChunk(ctx); err != nil || !more {
				return err
			}
			select {
			case <-lifecycle.Stopping(ctx):
				return nil // the run at the next start goes on from there
			default:
			}
		}
	}})
}

func Example() {
	archive := &Archive{begun: make(chan struct{})}
	app := fx.New(fx.NopLogger, lifecycle.Module(), jobs.Module(), config.Set("job.archive.every_replica", "true"), fx.Supply(archive), fx.Invoke(addJobs))
	if err := app.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	<-archive.begun
	fmt.Println("stop:", app.Stop(context.Background()))
	// Output:
	// the chunk is finished
	// stop: <nil>
}
