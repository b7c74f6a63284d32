package nacosserver

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var orders = newServiceKey("public", "", "orders")

func wantPorts(t *testing.T, r *registry, want ...uint64) {
	t.Helper()
	synctest.Wait()
	if got := ports(r.query(orders, "", false).Hosts); !slices.Equal(got, want) {
		t.Fatalf("the ports are %v, want %v", got, want)
	}
}

func TestQueriesAndSubscribersSeeAChangeWithItsPush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRegistry()
		first, second := r.connect("first"), r.connect("second")
		r.subscribe(first, orders, "", true)
		r.register(first, orders, instance(1, ""))
		wantPorts(t, r, 1) // nothing is cached yet
		r.register(second, orders, instance(2, ""))
		time.Sleep(pushDelay - time.Nanosecond)
		wantPorts(t, r, 1)
		early := len(first.pushes)
		time.Sleep(time.Nanosecond)
		wantPorts(t, r, 1, 2)
		if early != 0 || len(first.pushes) != 1 {
			t.Errorf("%d pushes before the delay, and %d after it", early, len(first.pushes))
		}
	})
}

func TestAnOverrideExpiresAfterAnyConnectionsEndUnlessARegistrationFollows(t *testing.T) {
	same, offline, changed := instance(1, ""), instance(1, ""), instance(1, "")
	offline.Enable, changed.Metadata = false, map[string]string{"round": "2"}
	for name, tc := range map[string]struct {
		then func(*registry, *client)
		want []uint64
	}{
		"nothing follows":        {func(*registry, *client) {}, []uint64{1, 2}},
		"the same registration":  {func(r *registry, c *client) { r.register(c, orders, same) }, []uint64{1, 2}},
		"a changed registration": {func(r *registry, c *client) { r.register(c, orders, changed) }, []uint64{2}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRegistry()
				old, current := r.connect("old"), r.connect("current")
				r.register(old, orders, same)
				r.setOverride(orders, offline)
				r.register(current, orders, same)
				r.disconnect("old", old)
				time.Sleep(overrideGrace - time.Second)
				wantPorts(t, r)
				tc.then(r, current)
				time.Sleep(2 * time.Second)
				r.register(r.connect("other"), orders, instance(2, ""))
				time.Sleep(pushDelay)
				wantPorts(t, r, tc.want...)
			})
		})
	}
}
