//go:build unix

package shell

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/source/change"
)

// Tree returns the contents of the files under dir. Directories are entries that end in a slash.
func Tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			files[name+"/"] = ""
		} else {
			files[name] = Read(t, dir, name)
		}
		return nil
	}))
	return files
}

// Read returns the text of a file.
func Read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	Must(t, err)
	return string(data)
}

// Write writes a file below dir.
func Write(t *testing.T, dir, name, text string) {
	t.Helper()
	Must(t, change.Files{name: text}.Write(dir))
}

// ReplaceIn replaces the first old in a file, which must have one.
func ReplaceIn(t *testing.T, dir, name, old, with string) {
	t.Helper()
	text := Read(t, dir, name)
	if !strings.Contains(text, old) {
		t.Fatalf("%s has no %q:\n%s", name, old, text)
	}
	Write(t, dir, name, strings.Replace(text, old, with, 1))
}

// CopyCheckout copies what the command is built from.
func CopyCheckout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"cmd", "config", "internal", "lifecycle", "modules", "templates", "test/servers", "test/tier"} {
		Must(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(Checkout, name))))
	}
	for _, name := range []string{"go.mod", "go.sum", "LICENSE", "source.go"} {
		Write(t, dir, name, Read(t, Checkout, name))
	}
	return dir
}
