package orders

import (
	"context"
	"database/sql"
	_ "embed"
	"strings"

	"github.com/lastcall/lastcall/lifecycle"
)

//go:embed schema.sql
var schema string

// applySchemaAtStart adds a step that starts once the database answers, and
// before anything takes work.
func applySchemaAtStart(c *lifecycle.Container, db *sql.DB) {
	c.Append(lifecycle.Hook{
		Name:        "orders.schema",
		Stage:       lifecycle.Store,
		Before:      []string{"sql"}, // stops before it, so starts after it
		Independent: true,
		OnStart:     func(ctx context.Context) error { return applySchema(ctx, db) },
	})
}

func applySchema(ctx context.Context, db *sql.DB) error {
	for statement := range strings.SplitSeq(schema, ";") {
		if strings.TrimSpace(statement) == "" {
			continue
		}
		_, err := db.ExecContext(ctx, statement)
		if err != nil {
			// Of two replicas that create a table at once, PostgreSQL fails one,
			// IF NOT EXISTS or not. By now the table is there.
			_, err = db.ExecContext(ctx, statement)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
