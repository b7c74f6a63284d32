package add

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/sys/gotool"
)

var numbered = regexp.MustCompile(`(?i)^(\d+)_.*\.sql$`)

// addMigration writes the next file beside the last one in or below a package's directory, numbered as that is.
func (j *job) addMigration(pkgDir string) error {
	var (
		highest     int64
		dir, digits = ".", "00000"
	)
	err := fs.WalkDir(os.DirFS(pkgDir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && gotool.Ignores(entry.Name()) {
			return fs.SkipDir
		}
		if m := numbered.FindStringSubmatch(path.Base(name)); m != nil {
			if n, _ := strconv.ParseInt(m[1], 10, 64); n > highest { // the start reports one that is too large
				highest, dir, digits = n, path.Dir(name), m[1]
			}
		}
		return err
	})
	next := highest + 1
	if now, _ := strconv.ParseInt(time.Now().UTC().Format("20060102150405"), 10, 64); len(digits) == 14 { // goose's other form
		next = max(next, now)
	}
	rel, relErr := filepath.Rel(j.set.Dir, filepath.Join(pkgDir, dir))
	text, renderErr := generate.Migration(j.record, j.name)
	file := path.Join(filepath.ToSlash(rel), generate.MigrationFile(fmt.Sprintf("%0*d", len(digits), next), j.name))
	return cmp.Or(err, relErr, renderErr, j.set.Write(file, text))
}
