// Package change alters the files of a user's Go module: all of them, or none.
package change

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/lastcall/lastcall/internal/library"
)

// A Set is changes that have not been made yet. Its callers see and give text
// with plain line ends; a file keeps its own, and its byte-order mark.
type Set struct {
	Dir   string // the module's, and what names are relative to
	files map[string]*file
}

type file struct{ old, now []byte } // nil for no file

const mark = "\ufeff"

// New returns an empty set for the module in dir.
func New(dir string) *Set { return &Set{Dir: dir, files: map[string]*file{}} }

func (s *Set) path(name string) string { return filepath.Join(s.Dir, filepath.FromSlash(name)) }

func (s *Set) open(name string) (*file, error) {
	if s.files[name] == nil {
		data, err := os.ReadFile(s.path(name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		s.files[name] = &file{data, data}
	}
	return s.files[name], nil
}

// Plain returns text without a byte-order mark, and with plain line ends.
func Plain(data []byte) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(data), mark), "\r\n", "\n")
}

// Read returns a file as it will be.
func (s *Set) Read(name string) (text string, exists bool, err error) {
	f, err := s.open(name)
	if err != nil {
		return "", false, err
	}
	return Plain(f.now), f.now != nil, nil
}

// Write gives a file new text.
func (s *Set) Write(name, text string) error {
	f, err := s.open(name)
	if err != nil {
		return err
	}
	if f.old != nil && text == Plain(f.old) {
		f.now = f.old
		return nil
	}
	if 2*bytes.Count(f.old, []byte("\r\n")) > bytes.Count(f.old, []byte("\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if bytes.HasPrefix(f.old, []byte(mark)) {
		text = mark + text
	}
	f.now = append([]byte{}, text...)
	return nil
}

// Remove deletes a file, if it is there.
func (s *Set) Remove(name string) error {
	f, err := s.open(name)
	if err == nil {
		f.now = nil
	}
	return err
}

// Names lists the files that change.
func (s *Set) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.files)), func(name string) bool {
		f := s.files[name]
		return bytes.Equal(f.old, f.now) && (f.old == nil) == (f.now == nil)
	})
}

// Print writes a unified diff. Checksums and a new copy of the library get a line each.
func (s *Set) Print(w io.Writer) {
	copied := s.files[library.Dir+"/go.mod"]
	fresh := copied != nil && copied.old == nil
	for _, name := range s.Names() {
		f, from, to, verb := s.files[name], "a/"+name, "b/"+name, "changed"
		if f.old == nil {
			from, verb = os.DevNull, "added"
		} else if f.now == nil {
			to, verb = os.DevNull, "removed"
		}
		switch inCopy := strings.HasPrefix(name, library.Dir+"/"); {
		case inCopy && fresh:
		case inCopy || name == "go.sum" || strings.HasSuffix(name, ".pb.go"):
			fmt.Fprintf(w, "%s: %s\n", name, verb)
		default:
			fmt.Fprint(w, udiff.Unified(from, to, Plain(f.old), Plain(f.now)))
		}
	}
	if fresh {
		fmt.Fprintf(w, "%s: added, a copy of the library\n", library.Dir)
	}
}

// Merge joins two sets of changes to base, and reports whether they were apart.
func Merge(base, ours, theirs string) (merged string, clean bool) {
	edits, clean := udiff.Merge(udiff.Lines(base, ours), udiff.Lines(base, theirs))
	merged, err := udiff.Apply(base, edits)
	return merged, clean && err == nil
}
