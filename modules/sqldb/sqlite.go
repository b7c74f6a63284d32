package sqldb

import (
	"database/sql"
	"errors"
	"net/url"
	"strings"

	"github.com/lastcall/lastcall/modules/internal/tables"
	"github.com/lastcall/lastcall/modules/sqldb/internal/drivers"
)

// parseSQLite reaches the driver through database/sql's registry, so that it
// is enough for a test or a development build to link devstack. A file has no
// password or TLS; those settings, meant for production, are ignored.
func parseSQLite(s drivers.Settings) (drivers.Database, error) {
	path, query, _ := strings.Cut(s.DSN, "?")
	if _, err := url.ParseQuery(query); err != nil {
		return drivers.Database{}, errors.New("its options do not parse; the form is file:PATH?KEY=VALUE&KEY=VALUE")
	}
	// The path appears in errors, so it must not be another driver's DSN.
	file := strings.TrimPrefix(path, "file:")
	if strings.Contains(file, "password=") || strings.Contains(file, ":") && strings.Contains(file, "@") {
		return drivers.Database{}, errors.New("it names a server, not a file; check the driver setting")
	}
	db, err := sql.Open("sqlite", s.DSN)
	if err != nil {
		return drivers.Database{}, err
	}
	defer db.Close()
	return drivers.Database{
		Connector: tables.DSN{Of: db.Driver(), Name: s.DSN},
		Addr:      path,
		Permanent: func(err error) bool { return !isBusy(err) },
	}, nil
}

// isBusy reports whether another process holds the file's lock.
func isBusy(err error) bool {
	const sqliteBusy = 5 // The low byte of a result code is its class.
	var coded interface{ Code() int }
	return errors.As(err, &coded) && coded.Code()&0xff == sqliteBusy
}
