package inspect

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/internal/render"
	"github.com/lastcall/lastcall/internal/stopplan"
)

// Refresh brings the committed plan of the app in dir up to date, if it has
// one, and returns the names of the files that it changed.
func Refresh(ctx context.Context, dir string, o Options) ([]string, error) {
	app, err := Find(ctx, dir)
	if err != nil || !isFile(filepath.Join(app.Home, stopplan.File)) {
		return nil, err
	}
	order, err := app.Plan(ctx, o)
	if err != nil {
		return nil, err
	}
	return Commit(app.Home, order)
}

// picture matches a Mermaid block that scaffold wrote, by its mark.
var picture = regexp.MustCompile("(?ms)^```mermaid\r?\n(" + regexp.QuoteMeta(render.MermaidMark) + ".*?)^```")

// Commit writes the plan's file into home, and redraws the picture in the
// README there if it has one. It returns the names of the files that it changed.
func Commit(home string, order *stopplan.Order) ([]string, error) {
	order = order.WithoutSources()
	changed := library.Files{}
	for name, edit := range map[string]func(old []byte) []byte{
		stopplan.File: func(old []byte) []byte { return lineEndsOf(old, order.JSON()) },
		"README.md": func(old []byte) []byte {
			at := picture.FindSubmatchIndex(old)
			if at == nil {
				return old
			}
			return slices.Concat(old[:at[2]], lineEndsOf(old, []byte(render.Mermaid(order))), old[at[3]:])
		},
	} {
		old, err := os.ReadFile(filepath.Join(home, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if fresh := edit(old); !bytes.Equal(fresh, old) {
			changed[name] = fresh
		}
	}
	return slices.Sorted(maps.Keys(changed)), changed.Write(home)
}

// lineEndsOf gives text the line ends that old has.
func lineEndsOf(old, text []byte) []byte {
	if bytes.Contains(old, []byte("\r\n")) {
		return bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return text
}
