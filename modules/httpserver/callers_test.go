package httpserver_test

import (
	"bytes"
	"context"
	"fmt"
	"mime/multipart"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/tier"
)

func TestTheWaitKnowsCallersByAddressAndKind(t *testing.T) {
	tier.Slow(t)
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, ok, fx.Invoke(func(c *lifecycle.Container) { c.Append(lifecycle.Hook{Name: "nacos", Stage: lifecycle.Registry}) }))
		for _, r := range []struct{ path, agent, failsOver string }{
			{"/", "Java/17", ""},
			{"/", "ours", s.addr},
			{"/", "gateway", "127.0.0.2:8080"}, // it passes on what our client told it
			{"/healthz", "checker", ""},
			{"/", "kube-probe/1.34", ""},
		} {
			req := must(http.NewRequest(http.MethodGet, s.url+r.path, nil))(t)
			req.Header = http.Header{"User-Agent": {r.agent}, "Lastcall-Fails-Over": {r.failsOver}}
			must(s.client.Do(req))(t).Body.Close() //nolint:bodyclose // it is closed here
		}
		var got []string
		for _, c := range (<-s.beginStop()).Callers {
			got = append(got, fmt.Sprint(c, " ", c.State))
		}
		slices.Sort(got)
		if want := "127.0.0.1 (Java/17) seldom, 127.0.0.1 (gateway) seldom, 127.0.0.1 (ours) left"; strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	})
}

func TestAHandlerThatPanicsDuringTheStopIsCountedAsFailed(t *testing.T) {
	for want, value := range map[int64]any{1: "boom", 0: http.ErrAbortHandler} {
		entered := make(chan struct{})
		s := serve(t, plain, func(_ http.ResponseWriter, r *http.Request) {
			close(entered)
			<-lifecycle.Stopping(r.Context())
			panic(value)
		})
		answer := later(func() string { return s.post("/") })
		<-entered
		report := <-s.beginStop()
		<-answer
		if step, _ := report.Step("http"); step.Failed != want || step.Finished != 1-want || report.Clean() != (want == 0) {
			t.Errorf("after a panic with %v: %+v", value, step)
		}
	}
}

func TestATimedRequestStillHasItsUploadsDeleted(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	files := func() int { return len(must(os.ReadDir(dir))(t)) }
	s := serve(t, plain, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.ParseMultipartForm(1), files()) })
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	fmt.Fprint(must(form.CreateFormFile("file", "a.txt"))(t), "too large for memory")
	form.Close()
	resp, err := s.client.Post(s.url, form.FormDataContentType(), &body)
	apptest.Check(t, err)
	defer resp.Body.Close()
	must(body.ReadFrom(resp.Body))(t)
	if body.String() != "<nil> 1" {
		t.Fatalf("the handler says %q", &body)
	}
	apptest.Eventually(t, "the upload to be deleted", func() bool { return files() == 0 })
}

// Left to its maximum, the wait would give the last request 0.1 s of the 1 s that it takes.
func TestTheWaitEndsInTimeForSlowRequestsToFinish(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s := serve(t, plain, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(time.Second):
			ok(w, r)
		case <-r.Context().Done():
		}
	}, config.Set("shutdown.timeout", "4s"), config.Set("shutdown.wait.quiet", "1s"), config.Set("shutdown.wait.max", "4s"))
	s.post("/")
	sending, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	callers.Go(func() {
		for n := 0; n < 200 && sending.Err() == nil; n++ {
			callers.Go(func() { s.post("/") })
			time.Sleep(50 * time.Millisecond)
		}
	})
	report := <-s.beginStop()
	stop()
	callers.Wait()
	wait, _ := report.Step("wait")
	if server, _ := report.Step("http"); server.Outcome != lifecycle.OK || !strings.Contains(wait.Error, "raise shutdown.timeout") {
		t.Errorf("got %+v", report)
	}
}
