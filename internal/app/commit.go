package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/plan/draw"
	"github.com/lastcall/lastcall/internal/source/change"
)

// Refresh brings the committed plan of the app in dir up to date, if it has one. It
// returns a line for the user about that, or "" if nothing has changed.
func Refresh(ctx context.Context, dir string, log io.Writer) (note string, err error) {
	if !isFile(filepath.Join(dir, plan.File)) {
		return "", nil
	}
	app, err := Find(ctx, dir)
	if err != nil {
		return "", err
	}
	order, err := app.FilesPlan(ctx, log)
	if err != nil {
		return "", err
	}
	changed, err := Commit(dir, order)
	if len(changed) > 0 {
		note = "Refreshed the plan in " + strings.Join(changed, " and ") + "."
	}
	return note, err
}

// FilesPlan builds the app, and returns the plan that is to be committed.
func (a *App) FilesPlan(ctx context.Context, log io.Writer) (*plan.Order, error) {
	in, err := a.Inspect(ctx, Options{Log: log})
	if err != nil {
		return nil, err
	}
	defer in.Close()
	result, err := in.Plan(ctx, nil)
	return result.Order, err
}

// TryRefresh is Refresh after a change that stands even if there is no plan to be had.
func TryRefresh(ctx context.Context, dir string, log io.Writer) (note string) {
	note, err := Refresh(ctx, dir, log)
	if err != nil {
		return fmt.Sprintf(`%s is stale, and "scaffold graph --update" refreshes it once this is mended: %v`, plan.File, err)
	}
	return note
}

// picture matches a Mermaid block that scaffold wrote, by its mark.
var picture = regexp.MustCompile("(?ms)^```mermaid\r?\n(" + regexp.QuoteMeta(draw.MermaidMark) + ".*?)^```")

// Commit writes the plan's file into home, and redraws the picture in the
// README there if it has one. It returns the names of the files that it changed.
func Commit(home string, order *plan.Order) ([]string, error) {
	order = order.WithoutSources()
	changed := change.Files{}
	for name, edit := range map[string]func(old []byte) []byte{
		plan.File: func(old []byte) []byte { return lineEndsOf(old, order.JSON()) },
		"README.md": func(old []byte) []byte {
			at := picture.FindSubmatchIndex(old)
			if at == nil {
				return old
			}
			return slices.Concat(old[:at[2]], lineEndsOf(old, []byte(draw.Mermaid(order))), old[at[3]:])
		},
	} {
		old, err := os.ReadFile(filepath.Join(home, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if fresh := edit(old); !bytes.Equal(fresh, old) {
			changed[name] = string(fresh)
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
