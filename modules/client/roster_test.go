package client

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/modules/registry"
)

func TestSharesFollowWeightsWarmupAndAvoidance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &roster{warmup: time.Minute}
		want := func(share float64) {
			t.Helper()
			const draws = 20_000 // 0.03 is more than 8 standard deviations
			got := 0.0
			for range draws {
				if r.pick(nil, func(*instance) bool { return true }).Addr == "new" {
					got += 1.0 / draws
				}
			}
			if math.Abs(got-share) > 0.03 {
				t.Errorf("the new instance has a share of %.2f, want %.2f", got, share)
			}
		}
		old, drained, fresh := registry.Instance{Addr: "old", Weight: 1}, registry.Instance{Addr: "drained"}, registry.Instance{Addr: "new", Weight: 3}
		r.update([]registry.Instance{old, drained})
		r.update([]registry.Instance{old, drained, fresh})
		want(0.03)
		time.Sleep(20 * time.Second)
		want(0.5)
		time.Sleep(40 * time.Second)
		r.update([]registry.Instance{fresh, old, fresh})
		want(0.75)
		r.instances()[0].avoid()
		want(0)
		time.Sleep(avoidTime)
		want(0.75)
	})
}
