//go:build unix

package add_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// wantOneCopy also checks that each service builds, in the workspace and alone, and is tidy.
func wantOneCopy(t *testing.T, root, want string, services ...string) {
	t.Helper()
	copies := slices.DeleteFunc(slices.Sorted(maps.Keys(shell.Tree(t, root))), func(name string) bool { return !strings.HasSuffix(name, "third_party/") })
	if !slices.Equal(copies, []string{want}) {
		t.Errorf("the library is in %v, want %s", copies, want)
	}
	for _, name := range services {
		dir := filepath.Join(root, name)
		shell.Succeed(t, shell.Command(dir, "go", "vet", "./..."))
		shell.Succeed(t, shell.WithEnv(shell.Command(dir, "go", "vet", "./..."), "GOWORK=off"))
		shell.Succeed(t, shell.Command(dir, "go", "mod", "tidy", "-diff"))
	}
}

func TestServicesInAWorkspaceShareOneCopy(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	root := t.TempDir()
	shell.Write(t, root, "go.work", "go 1.26.0\n")
	shell.Match(t, shell.Run(t, root, "new a --with http", 0), "shares the workspace's library", "go work use")
	shell.Run(t, root, "new services/b --with nacos", 0) // a is not listed yet, and keeps what it needs
	shell.Succeed(t, shell.Command(root, "go", "work", "use", "a", "services/b"))
	shell.Run(t, root, "add redis --dir a", 0)
	wantOneCopy(t, root, "third_party/", "a", "services/b")
}

func TestUpgradeLeavesAWorkspaceOneOfItsServicesCopies(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	root := t.TempDir()
	shell.Run(t, root, "new a --with http", 0)
	shell.Run(t, root, "new b --with jobs", 0)
	shell.Succeed(t, shell.Command(root, "go", "work", "init", "a", "b"))
	shell.Match(t, shell.Harmless(t, root, "graph b", 1), "conflicting replacements", `"scaffold upgrade" gives`)
	shell.Run(t, root, "new c --with pool", 0) // it shares the copy of a, and is not listed
	shell.Match(t, shell.Run(t, root, "upgrade b", 0), "../a/third_party/lastcall: removed", "These share the copy")
	shell.Match(t, shell.Run(t, root, "upgrade a", 0), "go mod vendor")
	shell.Succeed(t, shell.Command(root, "go", "work", "use", "c"))
	shell.Succeed(t, shell.WithEnv(shell.Command(root, shell.Scaffold, "upgrade", "b"), "GOWORK=off"))
	wantOneCopy(t, root, "b/third_party/", "a", "b", "c")

	shell.Must(t, os.RemoveAll(filepath.Join(root, "b/third_party")))
	shell.Match(t, shell.Harmless(t, root, "upgrade a", 1), "b/third_party/lastcall, which does not hold it")
}
