package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// reload takes turns: a save under scaffold dev until the new answer, and the go tool alone on a like edit to a like service.
func (b *bench) reload() {
	scaffold := b.build(checkout + "/cmd/scaffold")
	service := func() (dir string, edit func(answer string)) {
		dir = filepath.Join(must(os.MkdirTemp(b.dir, "")), "orders")
		check(exec.CommandContext(b.ctx, scaffold, "new", dir, "--runtime", must(filepath.Abs(checkout))).Run())
		check(exec.CommandContext(b.ctx, scaffold, "add", "route", "edited", "--dir", dir).Run())
		return dir, func(answer string) {
			check(os.WriteFile(filepath.Join(dir, "internal/edited/route.go"), fmt.Appendf(nil, editedRoute, answer), 0o600))
		}
	}
	dir, save := service()
	twin, saveTwin := service()
	build := func(answer string) float64 {
		saveTwin(answer)
		began := time.Now()
		b.goTool(twin, "build", "-buildvcs=false", "-tags=lastcall_dev", "-ldflags=-w", "-o", filepath.Join(twin, "program"), ".")
		return time.Since(began).Seconds()
	}
	build("first")
	save("first")
	addr := freeAddr()
	cmd := exec.CommandContext(b.ctx, scaffold, "dev", dir)
	s := launch(cmd, addr, []string{"LASTCALL_HTTP_ADDR=" + addr, "LASTCALL_ADMIN_ADDR=:0"})
	await := func(answer string) {
		for got := ""; got != answer; time.Sleep(10 * time.Millisecond) {
			got = string(must(s.post("/edited", "")))
		}
	}
	await("first")
	var live, tool, more samples
	for range *rounds {
		time.Sleep(2 * time.Second) // for the old process to stop
		answer := time.Now().String()
		alone, began := build(answer), time.Now()
		save(answer)
		await(answer)
		took := time.Since(began).Seconds()
		live.add(took)
		tool.add(alone)
		more.add(took - alone)
	}
	time.Sleep(2 * time.Second)
	header("Save to new answer, s", "go build alone, s", "More, s", "Stop, s")
	row(live.format(2), tool.format(2), more.format(2), fmt.Sprintf("%.2f", must(s.stop()).Seconds()))
}

const editedRoute = `package edited

import (
	"io"
	"net/http"

	"go.uber.org/fx"
)

var Route = fx.Invoke(func(mux *http.ServeMux) {
	mux.HandleFunc("POST /edited", func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, %q) })
})
`
