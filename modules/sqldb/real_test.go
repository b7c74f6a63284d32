package sqldb_test

import (
	"strings"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/internal/probe/storetest"
	"github.com/lastcall/lastcall/modules/sqldb"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

// realDB is a server that is one test's alone.
type realDB struct {
	*realserver.Server
	t *testing.T
}

func onEachServer(t *testing.T, opts realserver.Options, test func(*testing.T, realDB)) {
	t.Parallel()
	for _, kind := range serverKinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, realDB{realserver.ForTest(t, kind, opts), t})
		})
	}
}

func (r realDB) settings(pairs ...string) fx.Option {
	driver, dsn := r.DSN()
	return fx.Options(set("driver", driver, "dsn", dsn), set(pairs...))
}

// refuses checks that the start fails at the first attempt, naming the server.
func (r realDB) refuses(pairs ...string) {
	r.t.Helper()
	driver, _ := r.DSN()
	storetest.Refused(r.t, apptest.New(r.t, sqldb.Module(), r.settings(pairs...)), driver+" at "+r.Addr())
}

func TestServerThatDemandsAPassword(t *testing.T) {
	const password = storetest.Secret + `@/:'"\ #?`
	onEachServer(t, realserver.Options{Password: password}, func(t *testing.T, r realDB) {
		driver, full := r.DSN()
		outdated := strings.Replace(full, storetest.Secret, storetest.Secret+"-old", 1)
		start(t, r.settings())
		start(t, r.settings("dsn", outdated, "password_file", storetest.File(t, password)))

		r.refuses("dsn", outdated)
		r.refuses("password", storetest.Secret)
		r.refuses("dsn", full[:strings.LastIndex(full, "/")]+"/no_such_database")
		r.refuses("tls.enabled", "true") // It has no TLS, and there is no falling back.
		if driver == "mysql" {
			r.refuses("dsn", full+"&tls=preferred", "tls.enabled", "true")
		}
	})
}

func TestServerThatDemandsTLS(t *testing.T) {
	ca, cert, key := apptest.Certs(t)
	otherCA, _, _ := apptest.Certs(t)
	opts := realserver.Options{Password: storetest.Secret, TLS: &realserver.TLS{CA: ca, Cert: cert, Key: key, Mutual: true}}
	onEachServer(t, opts, func(t *testing.T, r realDB) {
		start(t, r.settings("tls.ca_file", ca, "tls.cert_file", cert, "tls.key_file", key))
		if driver, full := r.DSN(); driver == "postgres" {
			start(t, r.settings("dsn", full+"?sslmode=verify-full&sslrootcert="+ca+"&sslcert="+cert+"&sslkey="+key))
		}

		r.refuses()
		r.refuses("tls.ca_file", ca)
		r.refuses("tls.ca_file", otherCA, "tls.cert_file", cert, "tls.key_file", key)
		r.refuses("tls.ca_file", ca, "tls.cert_file", cert, "tls.key_file", key, "tls.server_name", "other.example")
	})
}
