package httpserver_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/httpserver"
)

const childVariable = "TEST_HTTP_SERVICE"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		m.Run()
		return
	}
	fx.New(fx.NopLogger, lifecycle.Module(), httpserver.Module(), fx.Invoke(func(c *lifecycle.Container, mux *http.ServeMux) {
		c.Go("announce", lifecycle.Registry, func(context.Context) error {
			_, err := fmt.Println(c.Addr("http"))
			return err
		})
		mux.HandleFunc("/", ok)
		mux.HandleFunc("/last", func(w http.ResponseWriter, r *http.Request) {
			fmt.Println("entered")
			<-lifecycle.Stopping(r.Context())
			time.Sleep(300 * time.Millisecond)
			fmt.Fprint(w, time.Now().UnixNano())
		})
	})).Run()
}

// BenchmarkExitAfterLastRequest times a process with HTTP alone, from the end
// of its last handler until its parent has seen it exit.
func BenchmarkExitAfterLastRequest(b *testing.B) {
	for _, c := range []struct {
		protocol
		wait string
	}{{plain, "10ms"}, {protocols[2], "1s"}, {protocols[2], "10ms"}} {
		b.Run(c.name+" after a wait of "+c.wait, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				took = append(took, timeExit(b, c.protocol, c.wait))
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(took[len(took)-1].Seconds()*1000, "max-ms")
		})
	}
}

func timeExit(b *testing.B, p protocol, wait string) time.Duration {
	cmd := exec.CommandContext(b.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), childVariable+"=1", "LASTCALL_HTTP_ADDR=127.0.0.1:0",
		"LASTCALL_SHUTDOWN_WAIT_MIN="+wait, "LASTCALL_SHUTDOWN_WAIT_MAX="+wait)
	lines := bufio.NewReader(must(cmd.StdoutPipe())(b))
	must(0, cmd.Start())(b)
	url := "http://" + strings.TrimSpace(must(lines.ReadString('\n'))(b))
	(&service{url: url, client: newClient(b, p, nil)}).post("/") // leaves an idle connection
	answer := later(func() string { return (&service{url: url, client: newClient(b, p, nil)}).post("/last") })
	must(lines.ReadString('\n'))(b)
	must(0, cmd.Process.Signal(syscall.SIGTERM))(b)
	must(0, cmd.Wait())(b)
	return time.Since(time.Unix(0, must(strconv.ParseInt(<-answer, 10, 64))(b)))
}
