package libraries

import (
	"database/sql"
	"testing"

	"go.uber.org/fx"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/sqldb"
	_ "github.com/lastcall/lastcall/modules/sqldb/mysql"
	_ "github.com/lastcall/lastcall/modules/sqldb/postgres"
)

func NewPostgres(db *sql.DB) (*gorm.DB, error) {
	return gorm.Open(postgres.New(postgres.Config{Conn: db}), &gorm.Config{DisableAutomaticPing: true})
}

func NewMySQL(db *sql.DB) (*gorm.DB, error) {
	return gorm.Open(mysql.New(mysql.Config{Conn: db, SkipInitializeWithVersion: true}), &gorm.Config{DisableAutomaticPing: true})
}

// With no DSN, any use of the database fails.
func TestGORMsRecipeNeedsNoDatabaseBeforeTheStart(t *testing.T) {
	for _, c := range []struct {
		driver   string
		open     func(*sql.DB) (*gorm.DB, error)
		connects bool
	}{
		{"postgres", NewPostgres, false},
		{"mysql", NewMySQL, false},
		{"postgres", func(db *sql.DB) (*gorm.DB, error) { return gorm.Open(postgres.New(postgres.Config{Conn: db})) }, true},
	} {
		err := fx.New(fx.NopLogger, lifecycle.Module(), sqldb.Module(), config.Set("sql.driver", c.driver), fx.Provide(c.open), fx.Invoke(func(*gorm.DB) {})).Err()
		if (err != nil) != c.connects {
			t.Errorf("%s: got %v", c.driver, err)
		}
	}
}
