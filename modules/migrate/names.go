package migrate

import (
	"context"
	"fmt"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/lastcall/lastcall/modules/internal/tables"
)

// names has the file that each version came from. goose records only the number, and so
// passes over a file of another service, or another branch, that has the same.
var names = tables.Schema{Name: "lastcall_migrations", Create: []string{`CREATE TABLE IF NOT EXISTS lastcall_migrations (
	versions VARCHAR(128) NOT NULL, version BIGINT NOT NULL, file VARCHAR(255) NOT NULL, PRIMARY KEY (versions, version)) {options}`}}

func (m *migrator) saveName(ctx context.Context, db tables.DB, s *goose.Source) error {
	_, err := db.Change(ctx, db, "DELETE FROM lastcall_migrations WHERE versions = ? AND version = ?", m.cfg.Table, s.Version) // as after goose's "down"
	if err == nil {
		_, err = db.Change(ctx, db, "{insert} INTO lastcall_migrations (versions, version, file) VALUES (?, ?, ?) {unless there}", m.cfg.Table, s.Version, s.Path)
	}
	return err
}

func (m *migrator) checkNames(ctx context.Context, db tables.DB, sources []*goose.Source, applied map[int64]bool) error {
	rows, err := db.QueryContext(ctx, db.SQL("SELECT version, file FROM lastcall_migrations WHERE versions = ?"), m.cfg.Table)
	if err != nil { // the table comes with the first file that this module applies
		return ctx.Err()
	}
	defer rows.Close()
	saved := map[int64]string{}
	for rows.Next() {
		var (
			version int64
			file    string
		)
		if err := rows.Scan(&version, &file); err != nil {
			return err
		}
		saved[version] = file
	}
	title := func(file string) string { return strings.ToLower(strings.TrimLeft(file, "0")) }
	for _, s := range sources {
		if was := saved[s.Version]; applied[s.Version] && was != "" && title(was) != title(s.Path) {
			return fmt.Errorf("%s has the number of %s, which has been applied; give it a later number, or that name if it is the same file, "+
				"or set migrate.table if the other is another service's", s.Path, was)
		}
	}
	return rows.Err()
}
