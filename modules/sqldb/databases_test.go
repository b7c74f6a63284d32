package sqldb_test

import (
	"context"
	"log"
	"os"
	"sync"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

var serverKinds = map[string]realserver.Kind{"postgres": realserver.Postgres, "mysql": realserver.MariaDB}

// shared are the servers that were started beside devstack's database, by driver.
var shared = map[string]*realserver.Server{}

var startShared = sync.OnceValue(func() error {
	for driver, kind := range serverKinds {
		if kind.Enabled() && driver != os.Getenv("DEVSTACK_SQL_DRIVER") {
			server, err := realserver.Start(context.Background(), kind, realserver.Options{})
			if err != nil {
				return err
			}
			shared[driver] = server
		}
	}
	return nil
})

func TestMain(m *testing.M) {
	m.Run()
	for _, server := range shared {
		if err := server.Close(); err != nil {
			log.Fatal(err)
		}
	}
}

// onEachDatabase runs test on devstack's database, and on each other kind of
// real server that is enabled. database points an app at it.
func onEachDatabase(t *testing.T, test func(t *testing.T, database fx.Option)) {
	must(t, startShared())
	stack := devstack.ForTest(t, devstack.SQL)
	t.Run(stack.Settings()["sql.driver"], func(t *testing.T) { test(t, stack.Option()) })
	for driver, server := range shared {
		t.Run(driver, func(t *testing.T) { test(t, realDB{server, t}.settings()) })
	}
}
