// Package migrations holds the database's schema, as numbered files. "scaffold add migration NAME" writes the next.
package migrations

import (
	"embed"

	"github.com/lastcall/lastcall/modules/migrate"
)

//go:embed *.sql
var files embed.FS

// Files are applied in their order, before anything takes work.
var Files = migrate.Files(files)
