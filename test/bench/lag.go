package main

import (
	"fmt"
	"sync"
	"time"
)

var (
	peers = []string{"bare", "fx", "kratos", "gozero"}
	lags  = []time.Duration{0, 500 * time.Millisecond, 2 * time.Second, 4 * time.Second}
)

// lag stops each contender while its callers go on sending for a while.
func (b *bench) lag() {
	type contender struct {
		subject string
		sleep   time.Duration
		failed  [4]samples // by lag
		seconds samples    // the mean over the lags
	}
	all := []*contender{{subject: "lastcall"}}
	for _, sleep := range []time.Duration{0, lags[3] + 200*time.Millisecond} {
		for _, peer := range peers {
			all = append(all, &contender{subject: peer, sleep: sleep})
		}
	}
	for round := range *rounds {
		for _, c := range rotated(all, round) {
			const warmUp = 500 * time.Millisecond
			var took [4]time.Duration
			var servers []*server
			for range lags {
				servers = append(servers, b.serve(c.subject, nil, "-sleep", c.sleep.String()))
			}
			var runs sync.WaitGroup
			for i, s := range servers {
				runs.Go(func() { c.failed[i].add(float64(s.load("/work", "{}", 500, warmUp+lags[i]))) })
				runs.Go(func() {
					time.Sleep(warmUp)
					took[i], _ = s.stop() // go-zero may end itself with the signal
				})
			}
			runs.Wait()
			c.seconds.add((took[0] + took[1] + took[2] + took[3]).Seconds() / 4)
		}
	}
	header("Failed requests at a lag of", "0 s", "0.5 s", "2 s", "4 s", "Mean stop, s")
	for _, c := range all {
		cells := []string{c.subject}
		if c.sleep > 0 {
			cells[0] += fmt.Sprint(", sleeping ", c.sleep)
		}
		for _, failed := range c.failed {
			cells = append(cells, failed.formatRange())
		}
		row(append(cells, c.seconds.format(2))...)
	}
}
