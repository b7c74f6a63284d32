// Package mysql links go-sql-driver/mysql for sql.driver: mysql, which serves MariaDB too.
//
// The DSN is the driver's: USER:PASSWORD@tcp(HOST:3306)/DATABASE?parseTime=true.
// To change what it cannot express, adjust the [*mysql.Config] with config.Adjust.
package mysql

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/lastcall/lastcall/modules/sqldb/internal/drivers"
)

const form = "the form is USER:PASSWORD@tcp(HOST:3306)/DATABASE"

func init() {
	drivers.Linked["mysql"] = drivers.Driver{Parse: parse, Blank: func() any {
		return &mysql.Config{Params: map[string]string{}, TLS: &tls.Config{}}
	}}
}

func parse(s drivers.Settings) (drivers.Database, error) {
	cfg, err := parseDSN(s.DSN)
	if err != nil {
		return drivers.Database{}, err
	}
	if s.Password != "" {
		cfg.Passwd = s.Password
	}
	if s.TLS != nil {
		cfg.TLS, cfg.AllowFallbackToPlaintext = s.TLS, false
	}
	if cfg.Params == nil {
		cfg.Params = map[string]string{} // so that an Adjust can assign to it
	}
	cfg.Logger = slog.NewLogLogger(s.Log.With("driver", "mysql").Handler(), slog.LevelWarn)
	s.Adjust(cfg)

	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return drivers.Database{}, withoutDSN(err)
	}
	return drivers.Database{Connector: connector, Addr: cfg.Addr, Permanent: permanent}, nil
}

func parseDSN(dsn string) (cfg *mysql.Config, err error) {
	defer func() {
		if p := recover(); p != nil { // The driver panics on the retired option "strict".
			err = withoutDSN(fmt.Errorf("%v", p))
		}
	}()
	if cfg, err = mysql.ParseDSN(dsn); err != nil {
		return nil, withoutDSN(err)
	}
	// Without an @, the driver takes USER:PASSWORD for the network's name and prints it.
	if strings.Contains(cfg.Net, ":") {
		return nil, errors.New("the @ is missing; " + form)
	}
	return cfg, nil
}

// withoutDSN cuts a parse error where it begins to quote the DSN.
func withoutDSN(err error) error {
	reason := strings.TrimPrefix(err.Error(), "invalid DSN: ")
	if strings.HasPrefix(reason, "default addr for network") {
		reason = "the address is not within tcp(...)"
	} else if i := strings.IndexAny(reason, `:'"`); i >= 0 {
		reason = reason[:i]
	}
	return fmt.Errorf("%s; %s", strings.TrimSpace(reason), form)
}

// passing are the server's errors that waiting can cure: too many connections
// (1040, and for one user 1203 and 1226), shutting down (1053), and a cluster
// node that is not ready (1047).
var passing = []uint16{1040, 1047, 1053, 1203, 1226}

// mismatches are the driver's errors for a server that wants another way to connect.
var mismatches = []error{
	mysql.ErrNoTLS, mysql.ErrCleartextPassword, mysql.ErrNativePassword, mysql.ErrOldPassword, mysql.ErrUnknownPlugin,
}

func permanent(err error) bool {
	if answer, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return !slices.Contains(passing, answer.Number)
	}
	return slices.ContainsFunc(mismatches, func(target error) bool { return errors.Is(err, target) })
}
