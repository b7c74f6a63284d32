// Package postgres links pgx for sql.driver: postgres.
//
// The DSN is a URL or a list of keywords, as in libpq. To change what it cannot
// express, adjust the [*pgx.ConnConfig] with config.Adjust.
package postgres

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lastcall/lastcall/modules/sqldb/internal/drivers"
)

const form = "the form is postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters percent-encoded"

func init() {
	drivers.Linked["postgres"] = drivers.Driver{Parse: parse, Blank: func() any {
		return &pgx.ConnConfig{Config: pgconn.Config{RuntimeParams: map[string]string{}, TLSConfig: &tls.Config{}}}
	}}
}

func parse(s drivers.Settings) (drivers.Database, error) {
	cfg, err := pgx.ParseConfig(s.DSN)
	if err != nil {
		return drivers.Database{}, withoutDSN(err)
	}
	if misread(s.DSN, cfg) {
		return drivers.Database{}, errors.New("an @ is out of place; " + form)
	}
	if s.Password != "" {
		cfg.Password = s.Password
	}
	if s.TLS != nil {
		requireTLS(cfg, s.TLS)
	}
	if s.Tracer != nil {
		cfg.Tracer = spans{s.Tracer}
	}
	s.Adjust(cfg)

	var addrs []string
	tlsOnly := true
	for _, h := range hosts(cfg) {
		_, addr := pgconn.NetworkAddress(h.Host, h.Port)
		addrs = append(addrs, addr)
		tlsOnly = tlsOnly && h.TLSConfig != nil
	}
	return drivers.Database{
		Connector: stdlib.GetConnector(*cfg),
		Traced:    true,
		Addr:      strings.Join(slices.Compact(addrs), ","),
		Permanent: func(err error) bool {
			// pgx has no error value for a server without TLS.
			return refused(err) || tlsOnly && strings.Contains(err.Error(), "server refused TLS connection")
		},
	}, nil
}

// hosts lists the attempts that pgx makes, in order. With sslmode=prefer a
// host appears twice, with and without TLS.
func hosts(cfg *pgx.ConnConfig) []*pgconn.FallbackConfig {
	first := &pgconn.FallbackConfig{Host: cfg.Host, Port: cfg.Port, TLSConfig: cfg.TLSConfig}
	return append([]*pgconn.FallbackConfig{first}, cfg.Fallbacks...)
}

func requireTLS(cfg *pgx.ConnConfig, base *tls.Config) {
	all := slices.CompactFunc(hosts(cfg), func(a, b *pgconn.FallbackConfig) bool {
		return a.Host == b.Host && a.Port == b.Port
	})
	for _, h := range all {
		h.TLSConfig = base.Clone()
		h.TLSConfig.NextProtos = []string{"postgresql"} // sslnegotiation=direct requires it
		if h.TLSConfig.ServerName == "" {
			h.TLSConfig.ServerName = h.Host
		}
	}
	cfg.TLSConfig, cfg.Fallbacks = all[0].TLSConfig, all[1:]
}

// refused reports whether the server turned us away for a reason other than
// a broken connection (class 08), a lack of resources (53) or being on its way
// up or down (57).
func refused(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && !slices.ContainsFunc([]string{"08", "53", "57"}, func(class string) bool {
		return strings.HasPrefix(pgErr.Code, class)
	})
}

// withoutDSN keeps only the fixed words of a parse error. pgx masks the
// password where it can find it, which in a malformed DSN it often cannot.
func withoutDSN(err error) error {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return file
	}
	parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return errors.New(form)
	}
	parseErr.ConnString = ""
	reason := strings.TrimPrefix(parseErr.Error(), "cannot parse ``: ")
	if i := strings.IndexAny(reason, "(:\"`"); i >= 0 {
		reason = reason[:i]
	}
	return fmt.Errorf("%s; %s", strings.TrimSpace(reason), form)
}

// misread reports whether a DSN parsed, but with what precedes an @ taken for
// a host, a database or a parameter's name, all of which appear in errors.
// That comes of a mistyped scheme, or of a password with a bare @, / or ?.
func misread(dsn string, cfg *pgx.ConnConfig) bool {
	names := []string{cfg.Host}
	if strings.Contains(dsn, "://") && strings.Contains(dsn, cfg.Database) {
		names = append(names, cfg.Database)
	}
	for name := range cfg.RuntimeParams {
		names = append(names, name)
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "@") })
}
