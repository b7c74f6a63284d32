//go:build unix

package spring_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
)

// A caller that sent a POST again, or missed a failure, would pass the restarts whatever the service did.
func TestTheCallerCountsEachFailureAndResendsNothing(t *testing.T) {
	t.Parallel()
	var (
		requests, hangUps, refusals atomic.Int64
		bodies, connections         sync.Map
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if _, again := bodies.LoadOrStore(string(body), true); again || err != nil {
			t.Errorf("got %s; sent before: %v; error: %v", body, again, err)
		}
		n := requests.Add(1)
		if n == 1 {
			t.Logf("the caller's User-Agent is %q", r.UserAgent())
		}
		_, reused := connections.LoadOrStore(r.RemoteAddr, true)
		switch {
		case n%3 == 0:
			refusals.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		case reused: // Clients are most apt to resend when a kept connection breaks.
			hangUps.Add(1)
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	defer server.Close()

	caller := startCaller(t, compileCaller(t), load{"orders", 100 * time.Millisecond, 600},
		"--spring.cloud.nacos.discovery.enabled=false",
		"--spring.cloud.discovery.client.simple.instances.orders[0].uri="+server.URL)
	shell.Eventually(t, "hang-ups and refusals", func() bool { return hangUps.Load() >= 3 && refusals.Load() >= 3 })
	if sent := len(caller.finish()); int64(sent) != requests.Load() {
		t.Errorf("%d calls made %d requests", sent, requests.Load())
	}
	if failed, summary := caller.failures(); int64(failed) != hangUps.Load()+refusals.Load() {
		t.Errorf("%d calls failed after %d hang-ups and %d refusals:\n%s", failed, hangUps.Load(), refusals.Load(), summary)
	}
}
