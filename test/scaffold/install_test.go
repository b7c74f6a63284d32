//go:build unix

package scaffold_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// tryTheService follows the printed advice: it places an order, sees it
// completed, and presses Ctrl-C.
func tryTheService(s *shell.Session) {
	t := s.T
	t.Helper()
	url, body := s.CurlLine()
	reply := shell.Call(http.MethodPost, url, body)
	id := regexp.MustCompile(`^20[12] {"id":"(\w+)"`).FindStringSubmatch(reply)
	if id == nil {
		t.Fatalf("POST %s: %s", url, reply)
	}
	get := func() string { return shell.Call(http.MethodGet, url+"/"+id[1], "") }
	s.Until("the order to be completed", func() bool { return strings.Contains(get(), "completed") })
	shell.Match(t, get(), `^200 {"id":"`+id[1]+`","item":"1","quantity":1,"status":"completed"}`)
	shell.Match(t, shell.Call(http.MethodGet, url+"/unknown", ""), "^404 ")
	for _, bad := range []string{`{`, `{"item":"tea"}`, `{"item":"a\u0000","quantity":1}`} {
		shell.Match(t, shell.Call(http.MethodPost, url, bad), "^400 .*invalid order")
	}
	s.CtrlC()
	shell.Match(t, s.Exit(0), "Stopped in", "Nothing was forced")
}

func TestACopiedBinaryNeedsNoCheckout(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	source, home := shell.CopyCheckout(t), t.TempDir()
	shell.Succeed(t, shell.Command(source, "go", "build", "-o", home, "./cmd/scaffold"))
	shell.Must(t, os.RemoveAll(source))

	tryTheService(shell.Start(t, shell.WithEnv(shell.Command(home, "./scaffold", "new", "orders", "--run"), shell.Quick...)))
}

func TestGoInstallFromAGitRepository(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	repo, home := shell.CopyCheckout(t), t.TempDir()
	env := []string{
		"GOBIN=" + home, "GOPRIVATE=" + library.Module,
		// git is sent to the local repository, and can reach nothing else.
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=" + filepath.Join(home, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1",
	}
	run := func(dir, name string, args ...string) string {
		t.Helper()
		return strings.TrimSpace(shell.Succeed(t, shell.WithEnv(shell.Command(dir, name, args...), env...)))
	}
	run(home, "git", "config", "--global", "url.file://"+repo+".insteadOf", "https://"+library.Module)
	run(repo, "git", "init", "--initial-branch=main")
	run(repo, "git", "add", ".")
	run(repo, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message", repo)
	commit := run(repo, "git", "rev-parse", "--short=12", "HEAD")
	modCache := run(home, "go", "env", "GOMODCACHE")
	t.Cleanup(func() { forget(t, modCache, commit) })

	run(home, "go", "install", library.Module+"/cmd/scaffold@"+commit)
	version := strings.TrimPrefix(run(home, "./scaffold", "--version"), "scaffold version ")
	shell.Match(t, version, `^v0\.0\.0-\d+-`+commit+"$")

	// That version can stand in for the copy of the library.
	run(home, "./scaffold", "new", "pinned", "--with", "http", "--runtime", version)
	if files := shell.Tree(t, filepath.Join(home, "pinned")); strings.Contains(files["go.mod"], "replace") || files[library.Dir+"/go.mod"] != "" {
		t.Errorf("the service has a copy of the library, or a replace:\n%s", files["go.mod"])
	}
	run(filepath.Join(home, "pinned"), "go", "vet", "./...")

	shell.Must(t, os.RemoveAll(repo))
	s := shell.Start(t, shell.WithEnv(shell.Command(home, "./scaffold", "new", "orders", "--with", "http", "--run"), shell.Quick...))
	url, body := s.CurlLine()
	shell.Match(t, shell.Call(http.MethodPost, url, body), `^200 {"text":"hello"}`)
	shell.Match(t, shell.Read(t, home, "orders", library.Dir, "VERSION"), "^"+version+"\n$")
	s.CtrlC()
	s.Exit(0)

	// An older scaffold does not undo the upgrade of a newer one.
	lib := filepath.Join(home, "orders", library.Dir)
	shell.Write(t, lib, "VERSION", "v0.9.0\n")
	shell.Write(t, lib, library.SumFile, shell.Read(t, lib, library.SumFile)+library.Sum("")+"  lifecycle/newer.go\n")
	shell.Match(t, shell.Start(t, shell.Command(home, "./scaffold", "upgrade", "orders")).Exit(1), "is v0.9.0.*install a newer one")
}

// forget removes the commit from the module cache. A cache of the test's own
// would cost a build of every dependency.
func forget(t *testing.T, modCache, commit string) {
	for _, pattern := range []string{library.Module + "@*", "cache/download/" + library.Module + "/@v/*"} {
		paths, err := filepath.Glob(filepath.Join(modCache, pattern+commit+"*"))
		shell.Must(t, err)
		for _, path := range paths {
			shell.Succeed(t, shell.Command(modCache, "chmod", "-R", "u+w", path))
			shell.Must(t, os.RemoveAll(path))
		}
	}
}
