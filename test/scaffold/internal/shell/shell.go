//go:build unix

// Package shell uses the scaffold command as a user does. Its tests build many
// programs, and are in several packages so that each fits go test's time limit.
package shell

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/test/tier"
)

// patience covers a build with a cold cache on a busy machine.
const patience = 8 * time.Minute

var (
	// Checkout is the root of this repository.
	Checkout string
	// Scaffold is the command, built from it.
	Scaffold string
)

// Main builds the command, and runs the tests.
func Main(m *testing.M) {
	if tier.SlowPackage() {
		return
	}
	if err := withScaffold(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withScaffold(m *testing.M) error {
	dir, err := os.MkdirTemp("", "scaffold-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	Checkout = filepath.Dir(string(goMod))
	Scaffold = filepath.Join(dir, "scaffold")
	if out, err := exec.Command("go", "build", "-o", Scaffold, library.Module+"/cmd/scaffold").CombinedOutput(); err != nil {
		return fmt.Errorf("building scaffold: %w\n%s", err, out)
	}
	m.Run()
	return nil
}

// Command returns a command that runs in dir. A service under it gets its own
// settings and the embedded servers, whatever the environment says.
func Command(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "LASTCALL_") || strings.HasPrefix(v, "DEVSTACK_")
	})
	cmd.Env = append(cmd.Env, "DEVSTACK_SQL_DRIVER=sqlite") // whichever databases are installed
	return cmd
}

// WithEnv adds variables to cmd.
func WithEnv(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// Succeed runs cmd and returns its output.
func Succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	return Start(t, cmd).Exit(0)
}

// Run runs scaffold, which must end with that status, and returns its output.
func Run(t *testing.T, dir, args string, status int) string {
	t.Helper()
	return Start(t, Command(dir, Scaffold, strings.Fields(args)...)).Exit(status)
}

// NewService generates a service that uses the library in this checkout.
func NewService(t *testing.T, args ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "orders")
	Succeed(t, Command(Checkout, Scaffold, append([]string{"new", dir, "--runtime", Checkout}, args...)...))
	return dir
}

// Harmless is Run for a command that must leave dir as it was.
func Harmless(t *testing.T, dir, args string, status int) string {
	t.Helper()
	before := Tree(t, dir)
	out := Run(t, dir, args, status)
	if !maps.Equal(Tree(t, dir), before) {
		t.Fatalf("scaffold %s changed the tree:\n%s", args, out)
	}
	return out
}

// QuickDrill is the arguments of a drill of one restart.
const QuickDrill = "drill --quick --replicas 2 --restarts 1 --steady 500ms"

// Quick gives a service free ports and no wait for callers.
var Quick = []string{
	"LASTCALL_HTTP_ADDR=:0", "LASTCALL_ADMIN_ADDR=:0",
	"LASTCALL_SHUTDOWN_WAIT_MIN=0s", "LASTCALL_SHUTDOWN_WAIT_MAX=0s",
}
