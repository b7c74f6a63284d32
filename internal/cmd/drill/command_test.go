//go:build unix

package drill

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/tier"
)

// With BEHAVE set, the test binary is a server that owes nothing to Lastcall.
func TestMain(m *testing.M) {
	if behave := os.Getenv("BEHAVE"); behave != "" {
		serve(behave, os.Args[1])
		return
	}
	m.Run()
}

// serve appends each request's body to the file "handled", and stops once no
// request has come for two seconds, unless it is to behave otherwise.
func serve(behave, port string) {
	stop := make(chan os.Signal, 1)
	if behave != "abrupt" {
		signal.Notify(stop, syscall.SIGTERM)
	}
	handled, err := os.OpenFile("handled", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	var requests atomic.Int64
	go func() {
		panic(http.ListenAndServe("127.0.0.1:"+port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/metrics" {
				fmt.Fprintln(w, "go_goroutines", runtime.NumGoroutine())
				return
			}
			for i := 0; behave == "leaks" && i < 5; i++ {
				go time.Sleep(time.Hour)
			}
			body, _ := io.ReadAll(r.Body)
			fifth := requests.Add(1)%5 == 0
			switch {
			case behave == "redirects":
				http.Redirect(w, r, "/elsewhere", http.StatusFound)
			case behave == "crashes" && fifth:
				fmt.Println("out of tea")
				os.Exit(3)
			case behave == "hangs-up" && fifth:
				panic(http.ErrAbortHandler)
			case behave == "freezes" && fifth:
				<-r.Context().Done()
			case behave == "forgets" && fifth:
			case behave == "repeats" && fifth:
				fmt.Fprintf(handled, "%s\n%[1]s\n", body)
			default:
				fmt.Fprintf(handled, "%s\n", body)
			}
		})))
	}()
	<-stop
	if behave == "boasts" {
		report := fmt.Sprintf(`{"version":1,"began":%q,"steps":[{"name":"http","stage":"server","outcome":"ok"}]}`, time.Now().Format(time.RFC3339Nano))
		if err := os.WriteFile(os.Getenv("LASTCALL_SHUTDOWN_REPORT"), []byte(report), 0o600); err != nil {
			panic(err)
		}
		return
	}
	for seen := int64(-1); seen != requests.Load() || behave == "deaf"; time.Sleep(2 * time.Second) {
		seen = requests.Load()
	}
}

func drillServer(t *testing.T, behave string, change func(*Options)) (Result, error) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	o := Options{
		Dir: t.TempDir(), Command: fmt.Sprintf("BEHAVE=%s GORACE=atexit_sleep_ms=0 '%s' {port}", behave, self), File: DefaultFile(),
		Replicas: 2, Restarts: 1, Signal: Term, Steady: time.Second, Timeout: time.Minute,
	}
	o.File.CallerLag = 500 * time.Millisecond
	o.File.HTTP.Rate = 20 // a dozen drills run at once, and more would fill two cores under the race detector
	change(&o)
	return Run(context.Background(), o, io.Discard)
}

// manyStaleCalls makes sure that some reach a replica that has gone.
func manyStaleCalls(o *Options) { o.File.CallerLag, o.File.HTTP.Rate = 2*time.Second, 50 }

func postAndCheck(o *Options) {
	o.File.HTTP.Requests = []Request{{Method: http.MethodPost, Path: "/", Body: "order-${id}"}}
	o.File.Handled = &Query{Command: "cat handled"}
}

func TestAnyServerIsDrilled(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	// These drills mostly wait, so they run all at once and not one for each core.
	var drills sync.WaitGroup
	defer drills.Wait()
	for _, c := range []struct {
		name, behave string
		change       func(*Options)
		finding      string
		printed      string
	}{
		{"one that outwaits its callers passes", "well", postAndCheck, "", "Passed"},
		{"one that ends at the signal refuses stale callers", "abrupt", manyStaleCalls, "short_wait", "Keep serving for 3s"},
		// A transport would send these GETs again, on a new connection.
		{"no retry hides a dropped connection", "hangs-up", func(*Options) {}, "unrelated_failure", "(dropped: "},
		{"a missing answer is a timeout", "freezes", func(o *Options) { o.File.HTTP.Timeout = 2 * time.Second }, "unrelated_failure", "(timeout: "},
		{"work that was accepted and not done is lost", "forgets", postAndCheck, "accepted_and_lost", "never handled"},
		{"work that was done twice is a duplicate", "repeats", postAndCheck, "duplicates", "more than once"},
		{"a clean report beside refusals is untrue", "boasts", manyStaleCalls, "false_report", "failed there after the signal"},
		{"goroutines that are never ended are growth", "leaks", func(o *Options) { o.LongLived, o.Steady = true, 15*time.Second }, "growth", "go_goroutines grew"},
		{"a kill explains its refusals, and replicas start together", "well", func(o *Options) {
			o.Faults, o.Restarts, o.LongLived = Faults{Kill: true, Together: true}, 0, true
			manyStaleCalls(o)
		}, "", "of them by a fault"},
		{"one that never ends is killed", "deaf", func(o *Options) { o.Timeout = 8 * time.Second }, "overdue_stop", "signal: killed"},
		{"a query that lists no id is suspected", "well", func(o *Options) {
			postAndCheck(o)
			o.File.Handled.Command = "echo tea"
		}, "nothing_handled", "first column"},
		{"a row that should never be is shown", "well", func(o *Options) {
			o.File.Never = map[string]Query{"spilt tea": {Command: "echo from before; test ! -s handled || echo cup 7"}, "fire": {Command: "true"}}
		}, "never", `"spilt tea" found 1 row. The first: "cup 7"`},
	} {
		check := func(t *testing.T) {
			r, err := drillServer(t, c.behave, c.change)
			must(t, err)
			var out strings.Builder
			r.Print(&out)
			checkFiles(t, r)
			found := slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Kind == c.finding })
			if r.Passed != (c.finding == "") || found == r.Passed || r.Requests.Sent < 20 || !strings.Contains(out.String(), c.printed) {
				t.Errorf("want the finding %q, and %q in:\n%s", c.finding, c.printed, &out)
			}
		}
		drills.Go(func() { t.Run(c.name, check) })
	}
}

// checkFiles sees the verdict in the page and in JUnit's format, with the findings as text.
func checkFiles(t *testing.T, r Result) {
	var page, junit bytes.Buffer
	r.Untried = []string{"<script>"}
	must(t, errors.Join(r.WriteHTML(&page), writeJUnit(&junit, r, nil)))
	var suite struct {
		Failures int `xml:"failures,attr"`
	}
	must(t, xml.Unmarshal(junit.Bytes(), &suite))
	if (suite.Failures == 0) != r.Passed || strings.Contains(page.String(), ">Passed</h1>") != r.Passed || strings.Contains(page.String(), "<script>") {
		t.Errorf("got:\n%s\n%s", &junit, &page)
	}
	if harmed := r.Requests.Failed > r.Requests.Explained || len(r.timeline.losses) > 0; harmed && !strings.Contains(page.String(), `<rect class="loss"`) {
		t.Error("the page draws no loss")
	}
}

func TestADrillThatCannotGoOnSaysWhy(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	for _, c := range []struct {
		behave string
		change func(*Options)
		want   string
	}{
		{"crashes", func(*Options) {}, "ended by itself (exit status 3). Its output ends:\nout of tea"},
		{"redirects", func(o *Options) { o.Steady = 2 * time.Second }, "every request failed before any restart; correct the requests in the drill file. The first: GET / answered 302"},
		{"redirects", func(o *Options) { o.File.HTTP.Ready, o.Timeout = "/ready", time.Second }, "replica 1 was not ready after 1s"},
		{"well", func(o *Options) { o.File.Handled = &Query{Command: "echo no such table >&2; false"} }, "handled, in the drill file: exit status 1: no such table"},
	} {
		if _, err := drillServer(t, c.behave, c.change); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.behave, err, c.want)
		}
	}
}
