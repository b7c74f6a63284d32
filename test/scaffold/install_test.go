//go:build unix

package scaffold_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/library"
)

// copyCheckout copies what the command is built from.
func copyCheckout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"cmd", "config", "internal", "lifecycle", "modules", "templates", "test/servers"} {
		must(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(checkout, name))))
	}
	for _, name := range []string{"go.mod", "go.sum", "LICENSE", "source.go"} {
		write(t, dir, name, read(t, checkout, name))
	}
	return dir
}

// tryTheService follows the printed advice: it places an order, sees it
// completed, and presses Ctrl-C.
func tryTheService(s *session) {
	t := s.t
	t.Helper()
	url, body := s.curlLine()
	reply := call(http.MethodPost, url, body)
	id := regexp.MustCompile(`^20[12] {"id":"(\w+)"`).FindStringSubmatch(reply)
	if id == nil {
		t.Fatalf("POST %s: %s", url, reply)
	}
	get := func() string { return call(http.MethodGet, url+"/"+id[1], "") }
	s.until("the order to be completed", func() bool { return strings.Contains(get(), "completed") })
	match(t, get(), `^200 {"id":"`+id[1]+`","item":"tea","quantity":2,"status":"completed"}`)
	match(t, call(http.MethodGet, url+"/unknown", ""), "^404 ")
	for _, bad := range []string{`{`, `{"item":"tea"}`, `{"item":"a\u0000","quantity":1}`} {
		match(t, call(http.MethodPost, url, bad), "^400 .*invalid order")
	}
	s.ctrlC()
	match(t, s.exit(0), "Stopped in", "Nothing was forced")
}

func TestACopiedBinaryNeedsNoCheckout(t *testing.T) {
	t.Parallel()
	source, home := copyCheckout(t), t.TempDir()
	succeed(t, command(source, "go", "build", "-o", home, "./cmd/scaffold"))
	must(t, os.RemoveAll(source))

	tryTheService(start(t, withEnv(command(home, "./scaffold", "new", "orders", "--run"), quick...)))
}

func TestGoInstallFromAGitRepository(t *testing.T) {
	t.Parallel()
	repo, home := copyCheckout(t), t.TempDir()
	env := []string{
		"GOBIN=" + home, "GOPRIVATE=" + library.Module,
		// git is sent to the local repository, and can reach nothing else.
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=" + filepath.Join(home, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1",
	}
	run := func(dir, name string, args ...string) string {
		t.Helper()
		return strings.TrimSpace(succeed(t, withEnv(command(dir, name, args...), env...)))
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
	match(t, version, `^v0\.0\.0-\d+-`+commit+"$")

	// That version can stand in for the copy of the library.
	run(home, "./scaffold", "new", "pinned", "--with", "http", "--runtime", version)
	if files := tree(t, filepath.Join(home, "pinned")); strings.Contains(files["go.mod"], "replace") || files[library.Dir+"/go.mod"] != "" {
		t.Errorf("the service has a copy of the library, or a replace:\n%s", files["go.mod"])
	}
	run(filepath.Join(home, "pinned"), "go", "vet", "./...")

	must(t, os.RemoveAll(repo))
	tryTheService(start(t, withEnv(command(home, "./scaffold", "new", "orders", "--with", "http", "--run"), quick...)))
}

// forget removes the commit from the module cache. A cache of the test's own
// would cost a build of every dependency.
func forget(t *testing.T, modCache, commit string) {
	for _, pattern := range []string{library.Module + "@*", "cache/download/" + library.Module + "/@v/*"} {
		paths, err := filepath.Glob(filepath.Join(modCache, pattern+commit+"*"))
		must(t, err)
		for _, path := range paths {
			succeed(t, command(modCache, "chmod", "-R", "u+w", path))
			must(t, os.RemoveAll(path))
		}
	}
}
