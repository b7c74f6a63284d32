// Package docs holds the manual to the code.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var checkout = os.DirFS("../..")

// files returns the text of the files with the given suffix, by path.
func files(t *testing.T, suffix string) map[string]string {
	found := map[string]string{}
	err := fs.WalkDir(checkout, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && (d.Name() == ".git" || d.Name() == "testdata"):
			return fs.SkipDir
		case strings.HasSuffix(name, suffix):
			data, err := fs.ReadFile(checkout, name)
			found[name] = string(data)
			return err
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d %s files: %v", len(found), suffix, err)
	}
	return found
}

var (
	sample = regexp.MustCompile("(?s)```go\r?\n(.*?)```")
	link   = regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
)

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestEveryGoSampleIsPartOfACompiledFile(t *testing.T) {
	var code strings.Builder
	for _, text := range files(t, ".go") {
		code.WriteString(words(text) + "\n")
	}
	built, err := fs.ReadFile(checkout, "test/scaffold/run/testdata/checkout.go") // a test builds a service with it
	if code.WriteString(words(string(built))); err != nil {
		t.Fatal(err)
	}
	for name, text := range files(t, ".md") {
		for _, m := range sample.FindAllStringSubmatch(text, -1) {
			if name != "docs/tutorial.md" && !strings.Contains(code.String(), words(m[1])) { // a test follows that
				t.Errorf("%s: no Go file holds this sample:\n%s", name, m[1])
			}
		}
	}
}

func TestEveryLinkLeadsToAFile(t *testing.T) {
	for name, text := range files(t, ".md") {
		for _, m := range link.FindAllStringSubmatch(sample.ReplaceAllString(text, ""), -1) {
			if _, err := fs.Stat(checkout, path.Join(path.Dir(name), m[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
