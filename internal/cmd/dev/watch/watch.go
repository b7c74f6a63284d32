// Package watch tells when a file that a service is made from has been saved.
package watch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// settle is how long the files must be left alone. An editor saves in several steps, and a formatter follows it.
const settle = 40 * time.Millisecond

// A Watcher follows directories and all below them.
type Watcher struct {
	notify *fsnotify.Watcher
	saved  chan string

	mu       sync.Mutex
	embedded []string
	matched  []string // those that a pattern has matched, as it would a new file like them
	settings string
}

// New returns one that follows nothing yet.
func New() (*Watcher, error) {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	w := &Watcher{notify: notify, saved: make(chan string, 1)}
	go w.run()
	return w, nil
}

// Saved gets the path of a file. Those that are saved before it is read add nothing.
func (w *Watcher) Saved() <-chan string { return w.saved }

// Pending reports whether a save waits to be read.
func (w *Watcher) Pending() bool { return len(w.saved) > 0 }

// Close ends the watching.
func (w *Watcher) Close() { w.notify.Close() }

// Follow adds the directories of modules. Beside code, it counts the base file of the settings with
// its profiles, the embedded files, and those that the patterns of go:embed are likely to take in.
func (w *Watcher) Follow(modules, embedded, patterns []string, settings string) error {
	w.mu.Lock()
	w.embedded, w.settings = embedded, settings
	w.matched = slices.DeleteFunc(slices.Clone(embedded), func(file string) bool { return slices.Contains(patterns, file) })
	w.mu.Unlock()
	var err error
	for _, dir := range modules {
		_, addErr := w.add(dir)
		err = errors.Join(err, addErr)
	}
	for _, file := range append(slices.Clip(embedded), settings) { // their directories may be of a kind that add leaves out
		if addErr := w.notify.Add(filepath.Dir(file)); !errors.Is(addErr, fs.ErrNotExist) {
			err = errors.Join(err, addErr)
		}
	}
	return err
}

// Embedded returns the embedded files that have the extension.
func (w *Watcher) Embedded(extension string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.embedded), func(file string) bool { return filepath.Ext(file) != extension })
}

func isIgnoredDir(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || slices.Contains([]string{"testdata", "node_modules", "vendor"}, name)
}

// add returns a source file in or below dir, or "".
func (w *Watcher) add(dir string) (found string, _ error) {
	err := filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error { // the separator follows a link
		path = filepath.Clean(path)
		switch {
		case err != nil: // it has gone, or the build cannot read it either
			return nil
		case !entry.IsDir() && w.isSource(path):
			found = path
		case !entry.IsDir():
		case path != dir && isIgnoredDir(entry.Name()):
			return fs.SkipDir
		default:
			if err := w.notify.Add(path); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
				return err
			}
		}
		return nil
	})
	return found, err
}

// isSource leaves out what a service may write itself, which would have it reload for ever.
func (w *Watcher) isSource(path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	name, extension := filepath.Base(path), filepath.Ext(path)
	isLike := func(file string) bool {
		return filepath.Dir(file) == filepath.Dir(path) && filepath.Ext(file) == extension
	}
	switch {
	case slices.Contains(w.embedded, path):
		return true
	case strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, "_test.go"):
		return false
	case isLike(w.settings) && strings.HasPrefix(path, strings.TrimSuffix(w.settings, extension)+"."), path == w.settings:
		return true
	}
	return extension == ".go" || slices.Contains([]string{"go.mod", "go.sum", "go.work"}, name) || slices.ContainsFunc(w.matched, isLike)
}

func (w *Watcher) run() {
	var latest string
	var settled <-chan time.Time
	for {
		select {
		case event, open := <-w.notify.Events:
			if !open {
				return
			}
			if path := w.sourceIn(event); path != "" {
				latest, settled = path, time.After(settle)
			}
		case err := <-w.notify.Errors:
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				latest, settled = "Something", time.After(settle)
			}
		case <-settled:
			select {
			case w.saved <- latest:
			default:
			}
		}
	}
}

func (w *Watcher) sourceIn(event fsnotify.Event) string {
	if info, err := os.Lstat(event.Name); err == nil && info.IsDir() {
		if !event.Has(fsnotify.Create) || isIgnoredDir(info.Name()) {
			return ""
		}
		found, _ := w.add(event.Name) // the next Follow reports a failure
		return found
	}
	if event.Op == fsnotify.Chmod || !w.isSource(event.Name) {
		return ""
	}
	return event.Name
}
