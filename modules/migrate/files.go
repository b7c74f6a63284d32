package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing/fstest"

	"github.com/pressly/goose/v3"
)

var hasUp = regexp.MustCompile(`(?im)^--\s*\+goose\s+up\b`)

// gather puts the files side by side. It refuses those that goose would pass over in silence.
func gather(sources []source) (fstest.MapFS, error) {
	files, byVersion := fstest.MapFS{}, map[int64]string{}
	var errs []error
	for _, fsys := range sources {
		errs = append(errs, fs.WalkDir(fsys, ".", func(file string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.EqualFold(path.Ext(file), ".sql") {
				return err
			}
			name := strings.TrimSuffix(path.Base(file), path.Ext(file)) + ".sql"
			version, err := goose.NumericComponent(name)
			if err != nil {
				return fmt.Errorf("the migration %s needs a name that begins with a number above 0 and '_', as in 00001_orders.sql", file)
			}
			if other := byVersion[version]; other != "" {
				return fmt.Errorf("the migrations %s and %s have one number; give the later a new one", min(other, file), max(other, file))
			}
			data, err := fs.ReadFile(fsys, file)
			data = bytes.TrimPrefix(data, []byte("\ufeff"))
			if err == nil && !hasUp.Match(data) {
				return fmt.Errorf(`the migration %s needs the line "-- +goose Up" before its statements, in UTF-8`, file)
			}
			files[name], byVersion[version] = &fstest.MapFile{Data: data}, file
			return err
		}))
	}
	return files, errors.Join(errs...)
}

var notComment = regexp.MustCompile(`(?m)^[ \t]*([^-\s]|-[^-])`)

// isBlank reports whether a file has nothing but comments.
func isBlank(text []byte) bool { return !notComment.Match(text) }
