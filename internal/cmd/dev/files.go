package dev

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/source/settings"
)

const (
	keepDir = ".lastcall-dev"
	// keepVersion is that of the layout in keepDir: a directory for each server, in its own format,
	// and for each service a JSON object with the statements of its migrations, by file.
	keepVersion = "1"
)

// holdKeepDir makes the directory for the data that is kept, and keeps other runs out of it.
func holdKeepDir(home string) (dir string, release io.Closer, err error) {
	dir = filepath.Join(home, keepDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if held, err := lock.TryLock(); !held {
		return "", nil, cmp.Or(err, fmt.Errorf("another scaffold dev is using %s; stop it, or leave out --keep", dir))
	}
	if version, err := os.ReadFile(filepath.Join(dir, "VERSION")); err == nil && strings.TrimSpace(string(version)) != keepVersion {
		return "", nil, errors.Join(fmt.Errorf("%s is at version %.10q, and this scaffold reads version %s", dir, version, keepVersion), lock.Close())
	}
	err = errors.Join(os.WriteFile(filepath.Join(dir, "VERSION"), []byte(keepVersion+"\n"), 0o600), os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600))
	if err != nil {
		return "", nil, errors.Join(err, lock.Close())
	}
	return dir, lock, nil
}

// settingsFile returns the path of the app's base file, which need not exist.
func settingsFile(a *app.App) string {
	name := cmp.Or(os.Getenv(config.Variable("config")), settings.File)
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.Dir, name)
}

var comment = regexp.MustCompile(`--.*`)

// checkMigrations says when a file that has been applied is edited, which changes nothing in the database.
func (s *service) checkMigrations() {
	record := filepath.Join(s.keep, fmt.Sprintf("migrations-%x.json", s.app.Name))
	if s.Keep && s.migrations == nil {
		data, _ := os.ReadFile(record) // the first run has none
		_ = json.Unmarshal(data, &s.migrations)
	}
	now := map[string]string{}
	for _, file := range s.watcher.Embedded(".sql") {
		text, err := os.ReadFile(file)
		if err != nil || !strings.Contains(string(text), "+goose") {
			continue
		}
		file = shorten(file, s.app.Dir)
		now[file] = strings.Join(strings.Fields(comment.ReplaceAllString(string(text), "")), " ")
		if was := s.migrations[file]; was != "" && was != now[file] {
			how := "start scaffold dev again, for an empty database"
			if s.Keep {
				how = "delete " + keepDir + ", for an empty database"
			}
			fmt.Fprintf(s.log, "%s was applied before this edit, and is not applied again. Put the change in a new migration, or %s.\n\n", file, how)
		}
	}
	if s.migrations = now; s.Keep {
		data, _ := json.Marshal(now)
		_ = os.WriteFile(record, data, 0o600) // without it, only a warning is lost
	}
}
