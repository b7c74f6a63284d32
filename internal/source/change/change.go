// Package change alters the files of a user's Go module: all of them, or none.
package change

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Set is changes that have not been made yet. Its callers see and give text
// with plain line ends; a file keeps its own, and its byte-order mark.
type Set struct {
	Dir    string           // absolute, and what names are relative to
	files  map[string]*file // by path
	folded map[string]bool  // paths; see Fold
}

type file struct{ old, now []byte } // nil for no file

func (f *file) changed() bool { return !bytes.Equal(f.old, f.now) || (f.old == nil) != (f.now == nil) }

const mark = "\ufeff"

// New returns an empty set for the module in dir.
func New(dir string) *Set { return &Set{dir, map[string]*file{}, map[string]bool{}} }

// In returns the same set, with names that are relative to another directory.
func (s *Set) In(dir string) *Set { return &Set{dir, s.files, s.folded} }

// Path returns where a file is on the disk.
func (s *Set) Path(name string) string { return filepath.Join(s.Dir, filepath.FromSlash(name)) }

func (s *Set) open(name string) (*file, error) {
	path := s.Path(name)
	if s.files[path] == nil {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		s.files[path] = &file{data, data}
	}
	return s.files[path], nil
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

// WriteAll is Write for each of the files.
func (s *Set) WriteAll(files Files) error {
	for name, text := range files {
		if err := s.Write(name, text); err != nil {
			return err
		}
	}
	return nil
}

// Names lists the files that change. One outside Dir begins with "../".
func (s *Set) Names() (names []string) {
	for path, f := range s.files {
		if f.changed() {
			names = append(names, s.name(path))
		}
	}
	slices.Sort(names)
	return names
}

func (s *Set) name(path string) string {
	name, _ := filepath.Rel(s.Dir, path) // both are absolute
	return filepath.ToSlash(name)
}

// Files maps slash-separated paths to texts.
type Files map[string]string

// Write writes the files under dir at once, creating directories as needed. It
// is for directories that are not the user's.
func (f Files) Write(dir string) error {
	for name, text := range f {
		file := filepath.Join(dir, filepath.FromSlash(name))
		if err := cmp.Or(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(text), 0o666)); err != nil {
			return err
		}
	}
	return nil
}
