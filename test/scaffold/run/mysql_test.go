//go:build unix

package run_test

import (
	"database/sql"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/settings"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

func TestTheGeneratedMySQLDSNScansADateTime(t *testing.T) {
	driver, dsn := realserver.ForTest(t, realserver.MariaDB, realserver.Options{}).DSN()
	text, err := generate.AddSection("", generate.Record{Name: "orders", DB: "mysql"}, catalog.All.Named("sql").Plain())
	shell.Must(t, err)
	server, _, _ := strings.Cut(dsn, "?")
	_, generated, _ := strings.Cut(settings.Get(text, "sql.dsn"), "?")
	for parameters, works := range map[string]bool{generated: true, "charset=utf8mb4": false} {
		db, err := sql.Open(driver, server+"?"+parameters)
		shell.Must(t, err)
		defer db.Close()
		if err := db.QueryRow(`SELECT CAST('2020-01-02 03:04:05' AS DATETIME)`).Scan(new(time.Time)); (err == nil) != works {
			t.Errorf("with %q: got %v", parameters, err)
		}
	}
}
