package dev

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/lastcall/lastcall/internal/app"
)

// share returns writers that several goroutines can use. A file already takes each write whole, and stays one, so that progress sees a terminal.
func share(stdout, stderr io.Writer) (out, log io.Writer) {
	mu := new(sync.Mutex)
	guard := func(w io.Writer) io.Writer {
		if _, isFile := w.(*os.File); isFile {
			return w
		}
		return locked{w, mu}
	}
	return guard(stdout), guard(stderr)
}

type locked struct {
	to io.Writer
	mu *sync.Mutex
}

func (l locked) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.to.Write(p)
}

// marked puts a service's name before each line. It takes whole lines.
type marked struct {
	to   io.Writer
	mark string
}

func (m marked) Write(p []byte) (int, error) {
	var text []byte
	for line := range bytes.Lines(p) {
		text = append(append(text, m.mark...), line...)
	}
	_, err := m.to.Write(text)
	return len(p), err
}

// markOf tells services of one name, as cmd/server gives, by their directories.
func markOf(a *app.App, all []*app.App) string {
	name := func(a *app.App) string {
		if slices.ContainsFunc(all, func(other *app.App) bool { return other != a && other.Name == a.Name }) {
			return filepath.Base(a.Dir)
		}
		return a.Name
	}
	width := 0
	for _, other := range all {
		width = max(width, len(name(other)))
	}
	return fmt.Sprintf("%-*s | ", width, name(a))
}

// lines passes a process's output on in whole lines. It never fails: a closed output must not end a drain.
type lines struct {
	to      io.Writer
	after   func(line string)
	partial []byte
}

func (l *lines) Write(p []byte) (int, error) {
	const longest = 1 << 20
	l.partial = append(l.partial, p...)
	if end := bytes.LastIndexByte(l.partial, '\n') + 1; end > 0 {
		_, _ = l.to.Write(l.partial[:end])
		l.after(string(l.partial[:end]))
		l.partial = slices.Clone(l.partial[end:])
	}
	if len(l.partial) > longest {
		l.flush()
	}
	return len(p), nil
}

func (l *lines) flush() {
	if len(l.partial) > 0 {
		_, _ = l.Write([]byte{'\n'})
	}
}

func sentence(err error) string { return strings.ToUpper(err.Error()[:1]) + err.Error()[1:] }

// shorten returns a path from dir, if it lies within.
func shorten(path, dir string) string {
	if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}
