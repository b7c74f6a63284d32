package watch_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/cmd/dev/watch"
	"github.com/lastcall/lastcall/internal/source/change"
)

func TestOnlyWhatAServiceIsMadeFromCountsAsASave(t *testing.T) {
	dir := t.TempDir()
	write := func(names ...string) {
		for _, name := range names {
			if err := (change.Files{name: "text"}).Write(dir); err != nil {
				t.Fatal(err)
			}
		}
	}
	write("db/1.sql", ".git/x", "testdata/x")
	api := filepath.Join(dir, "openapi.json")
	w, err := watch.New()
	if err == nil {
		err = w.Follow([]string{dir}, []string{filepath.Join(dir, "db/1.sql"), api}, []string{filepath.Join(dir, "db/*.sql"), api}, filepath.Join(dir, "lastcall.yaml"))
	}
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	for _, source := range []string{"main.go", "go.mod", "lastcall.yaml", "lastcall.prod.yaml", "db/2.sql", "openapi.json", "new/deep/a.go", "new/deep/b.go"} {
		write(source, "main_test.go", ".#main.go", "main.go~", "report.json", "drill.yaml", "dump.sql", ".git/a.go", "testdata/a.go")
		select {
		case got := <-w.Saved():
			if got != filepath.Join(dir, source) {
				t.Fatalf("got %s after %s", got, source)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%s was not noticed", source)
		}
	}
}
