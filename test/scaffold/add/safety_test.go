//go:build unix

package add_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// heldInItsBuild starts scaffold, and returns when it has written its files and waits in a stand-in for "go build".
func heldInItsBuild(t *testing.T, dir string, args ...string) *shell.Session {
	bin := t.TempDir()
	shell.Write(t, bin, "go", "#!/bin/sh\n[ \"$1\" = build ] && touch \"$0.held\" && exec sleep 600\nPATH=${PATH#*:} exec go \"$@\"\n")
	shell.Must(t, os.Chmod(filepath.Join(bin, "go"), 0o755))
	s := shell.Start(t, shell.WithEnv(shell.Command(dir, shell.Scaffold, args...), "PATH="+bin+":"+os.Getenv("PATH")))
	s.Until("the build", func() bool { _, err := os.Stat(filepath.Join(bin, "go.held")); return err == nil })
	return s
}

func TestNoWorkOfTheUsersIsLost(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := newWithCopy(t, "--with http --blank")

	t.Run("an edit that is saved during the build outlasts the rollback", func(t *testing.T) {
		main, plain := shell.Read(t, dir, "main.go"), shell.Read(t, dir, "lastcall.yaml")
		s := heldInItsBuild(t, dir, "add", "jobs")
		shell.Write(t, dir, "main.go", main+"// mine\n")
		s.Signal(syscall.SIGQUIT)
		shell.Match(t, s.Exit(1), "interrupted", "main.go has changed meanwhile")
		if shell.Read(t, dir, "main.go") != main+"// mine\n" || shell.Read(t, dir, "lastcall.yaml") != plain {
			t.Error("the edit is gone, or another file was not put back")
		}
	})

	t.Run("a piece does not break its package's tests", func(t *testing.T) {
		shell.Write(t, dir, "internal/billing/b.go", "package billing\n")
		shell.Write(t, dir, "internal/billing/b_test.go", "package billing\n\nfunc handleRequest() {}\n")
		shell.Match(t, shell.Harmless(t, dir, "add route billing", 1), "handleRequest redeclared")
	})

	t.Run("a closed pipe does not cut it short, in a module that has been renamed", func(t *testing.T) {
		shell.ReplaceIn(t, dir, "go.mod", "example.com/orders", "example.com/shop")
		shell.Write(t, dir, "lastcall.yaml", shell.Read(t, dir, "lastcall.yaml")+"job.sweep.every: 5m\n")
		r, w, err := os.Pipe()
		shell.Must(t, err)
		shell.Must(t, r.Close())
		defer w.Close()
		cmd := exec.Command(shell.Scaffold, "add", "job", "sweep")
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, w, w
		shell.Must(t, cmd.Run())
		shell.Match(t, shell.Read(t, dir, "stop-plan.json"), "job.sweep")
	})

	t.Run("the copy keeps what a nested module and the user's own package need", func(t *testing.T) {
		shell.Write(t, dir, library.Dir+"/modules/mine/m.go", "package mine\n\nimport _ \""+library.Path("modules/registry")+"\"\n")
		shell.Write(t, dir, "mine.go", "package main\n\nimport _ \""+library.Path("modules/mine")+"\"\n")
		shell.Write(t, dir, "tools/go.mod", "module tools\n\nreplace "+library.Module+" => ../"+library.Dir+"\n")
		shell.Write(t, dir, "tools/t.go", "package tools\n\nimport _ \""+library.Path("modules/workerpool")+"\"\n")
		shell.Run(t, dir, "upgrade", 0)
		shell.Succeed(t, shell.Command(filepath.Join(dir, "tools"), "go", "build"))
		shell.Must(t, os.RemoveAll(filepath.Join(dir, "tools")))
		shell.Run(t, dir, "add route a", 0)
		shell.Match(t, shell.Read(t, dir, library.Dir, library.SumFile), "workerpool") // only an upgrade removes a package
	})

	t.Run("a patch in vendor is not overwritten", func(t *testing.T) {
		shell.Succeed(t, shell.Command(dir, "go", "mod", "vendor"))
		shell.ReplaceIn(t, dir, "vendor/go.uber.org/fx/app.go", "package fx", "package fx // mine")
		shell.Match(t, shell.Harmless(t, dir, "add route b", 1), "vendor/go.uber.org/fx/app.go", "go mod vendor")
	})
}
