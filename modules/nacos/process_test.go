//go:build unix

package nacos_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/admin"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/test/tier"
)

func TestMain(m *testing.M) {
	if os.Getenv("TEST_RUN_SERVICE") == "" {
		m.Run()
		return
	}
	fx.New(fx.NopLogger, lifecycle.Module(), admin.Module(), httpserver.Module(), nacos.Module(),
		fx.Invoke(func(mux *http.ServeMux, c *lifecycle.Container) {
			mux.HandleFunc("/admin-addr", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.Addr("admin")) })
		}),
	).Run()
}

// A process is the service in TestMain, found through the registry.
type process struct {
	*exec.Cmd
	http, admin string
}

// startProcess runs the service in dir, and returns once it is ready.
func startProcess(t *testing.T, registry listing, dir, wait string) process {
	binary, err := os.Executable()
	check(t, err)
	p := process{Cmd: exec.CommandContext(t.Context(), binary)}
	p.Dir, p.Stderr = dir, t.Output()
	p.Env = []string{
		"TEST_RUN_SERVICE=1", "GORACE=atexit_sleep_ms=0", "HOME=" + dir, "TMPDIR=" + dir, "GOCOVERDIR=" + t.TempDir(),
		"LASTCALL_HTTP_ADDR=127.0.0.1:0", "LASTCALL_ADMIN_ADDR=127.0.0.1:0",
		"LASTCALL_NACOS_ADDRS=" + registry.addr, "LASTCALL_NACOS_SERVICE=" + registry.service(),
		"LASTCALL_NACOS_TIMEOUT=1m", "LASTCALL_NACOS_STOP_TIMEOUT=30s", "LASTCALL_SHUTDOWN_TIMEOUT=10m",
		"LASTCALL_SHUTDOWN_WAIT_MIN=" + wait, "LASTCALL_SHUTDOWN_WAIT_MAX=" + wait,
	}
	check(t, p.Start())
	t.Cleanup(func() { _ = p.Wait() }) // killed by the context, unless it has ended

	apptest.Eventually(t, "the service is listed", func() bool { return len(registry.addrs()) == 1 })
	p.http = "http://" + registry.addrs()[0] + "/admin-addr"
	_, addr := get(t, p.http)
	p.admin = "http://" + string(addr)
	apptest.Eventually(t, "the service is ready", func() bool {
		status, _ := get(t, p.admin+"/readyz")
		return status == http.StatusOK
	})
	return p
}

func TestDuringTheWaitItIsUnlistedAndUnreadyButServes(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry := anyRegistry(t)
	p := startProcess(t, registry, t.TempDir(), "2m")
	check(t, p.Process.Signal(syscall.SIGTERM))
	registry.await()
	for url, want := range map[string]int{
		p.admin + "/readyz": http.StatusServiceUnavailable,
		p.admin + "/livez":  http.StatusOK,
		p.http:              http.StatusOK,
	} {
		if status, _ := get(t, url); status != want {
			t.Errorf("%s answered %d, want %d", url, status, want)
		}
	}
}

func TestItRunsInAReadOnlyDirectoryAndLeavesNoFiles(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry, dir := anyRegistry(t), t.TempDir()
	check(t, os.Chmod(dir, 0o500))
	// Root can write there anyway, and the SDK's client writes beside the binary.
	files := func() []string {
		inDir, _ := filepath.Glob(filepath.Join(dir, "*"))
		besideBinary, _ := filepath.Glob(filepath.Join(filepath.Dir(os.Args[0]), "*"))
		return append(inDir, besideBinary...)
	}
	before := files()
	p := startProcess(t, registry, dir, "0s")
	check(t, p.Process.Signal(syscall.SIGTERM))
	check(t, p.Wait())
	registry.wantEmpty()
	if after := files(); !slices.Equal(before, after) {
		t.Errorf("the files were %v, and are %v", before, after)
	}
}

func TestAKilledServiceLeavesTheRegistry(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	registry := anyRegistry(t)
	check(t, startProcess(t, registry, t.TempDir(), "0s").Process.Kill())
	registry.await()
}
