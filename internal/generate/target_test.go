package generate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/library"
)

func TestAFileThatAppearsMeanwhileIsKeptAndTheMoveUndone(t *testing.T) {
	dir := t.TempDir()
	target, err := findTarget(dir)
	if err != nil {
		t.Fatal(err)
	}
	err = target.create(func(stage string) error {
		if err := (library.Files{"z": []byte("theirs")}).Write(dir); err != nil {
			t.Fatal(err)
		}
		return library.Files{"a": nil, "z": []byte("ours")}.Write(stage)
	})
	if err == nil || !strings.Contains(err.Error(), "appeared") {
		t.Errorf("got %v", err)
	}
	entries, _ := os.ReadDir(dir)
	if data, _ := os.ReadFile(filepath.Join(dir, "z")); len(entries) != 1 || string(data) != "theirs" {
		t.Errorf("left %v, with %q in z", entries, data)
	}
}
