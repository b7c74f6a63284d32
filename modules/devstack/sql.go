package devstack

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver that sql.driver names

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/devstack/internal/database"
)

// startDatabase points a section at the database in the environment, or else at a private one of the service's engine, or else at SQLite.
func (s *Stack) startDatabase(section string) (err error) {
	driver, dsn := os.Getenv("DEVSTACK_SQL_DRIVER"), os.Getenv(SQL.Variable())
	if dsn != "" && driver == "" {
		return errors.New("DEVSTACK_SQL_DSN needs DEVSTACK_SQL_DRIVER")
	}
	if dsn != "" {
		s.settings[section+".driver"], s.settings[section+".dsn"] = driver, dsn
		return nil
	}
	own, err := s.configuredDriver(section)
	if err != nil {
		return err
	}
	engine := database.For(cmp.Or(driver, own))
	switch {
	case driver != "" && driver != "sqlite" && engine == nil:
		return fmt.Errorf("DEVSTACK_SQL_DRIVER is %q; want postgres, mysql or sqlite", driver)
	case engine != nil && driver != "" && !engine.Installed():
		return fmt.Errorf("DEVSTACK_SQL_DRIVER is %s, but %s is not installed (%s); install it, or set DEVSTACK_SQL_DSN", driver, engine.Name, engine.Packages)
	case engine == nil || !engine.Installed() || !s.pool.linked(engine.Driver):
		if database.For(own) != nil {
			s.standIn = own
		}
		s.settings[section+".driver"] = "sqlite"
		s.settings[section+".dsn"], err = s.pool.locate(section+"-sqlite-"+s.pool.owner(s.dir), embedSQLite)
		return err
	}
	// What the settings hold for production would keep the service out.
	for key, value := range map[string]string{"driver": engine.Driver, "password": "", "tls.enabled": "false", "tls.ca_file": "", "tls.cert_file": "", "tls.key_file": "", "tls.server_name": ""} {
		s.settings[section+"."+key] = value
	}
	s.settings[section+".dsn"], err = s.pool.locate(section+"-"+engine.Driver+"-"+s.pool.owner(s.dir), engine.Start)
	return err
}

// configuredDriver also looks above the directory, as far as go.mod, since a package's tests run in its own.
func (s *Stack) configuredDriver(section string) (string, error) {
	dir, err := filepath.Abs(s.dir)
	for err == nil {
		var source *config.Source
		var settings struct{ Driver string }
		if source, err = config.Load(dir); err == nil {
			err = source.Decode(section, &settings)
		}
		if _, noModule := os.Stat(filepath.Join(dir, "go.mod")); settings.Driver != "" || noModule == nil || dir == filepath.Dir(dir) || os.Getenv(config.Variable("config")) != "" {
			return settings.Driver, err
		}
		dir = filepath.Dir(dir)
	}
	return "", err
}

func embedSQLite(data string) (string, func() error, error) {
	if data != "" {
		dsn, err := createSQLite(filepath.Join(data, "dev.db"))
		return dsn, func() error { return nil }, err
	}
	dir, err := os.MkdirTemp("", "devstack-")
	if err != nil {
		return "", nil, err
	}
	remove := func() error { return os.RemoveAll(dir) }
	dsn, err := createSQLite(filepath.Join(dir, "dev.db"))
	if err != nil {
		return "", nil, errors.Join(err, remove())
	}
	return dsn, remove, nil
}

// createSQLite makes a database that several processes can write to at once.
func createSQLite(path string) (dsn string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	// A transaction that began by reading fails at once if it then meets a
	// writer; an immediate one waits its turn.
	dsn = (&url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=foreign_keys(1)&_txlock=immediate",
	}).String()

	// The switch to WAL ignores the busy timeout, so it is made before anyone
	// else has the file.
	db, err := sql.Open("sqlite", dsn)
	if err != nil {
		return "", err
	}
	return dsn, errors.Join(db.Ping(), db.Close())
}
