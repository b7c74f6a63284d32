package library

import (
	"cmp"
	"context"
	"fmt"
	"go/version"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/sys/gotool"
)

// Versions are those of Go, under "go", and of each module that a module builds with.
type Versions map[string]string

// oldestGo is what the go command takes a go.mod without a go line for.
const oldestGo = "1.16"

func goOf(mod *modfile.File) string {
	if mod.Go == nil {
		return oldestGo
	}
	return mod.Go.Version
}

func before(a, b string) bool { return version.Compare("go"+a, "go"+b) < 0 }

// ReadVersions returns those of a set's module, as it will be. tool is in that module.
func ReadVersions(ctx context.Context, set *change.Set, tool gotool.Tool) (Versions, error) {
	mod, err := GoMod(set)
	if err != nil {
		return nil, err
	}
	versions := Versions{"go": goOf(mod)}
	if before(goOf(mod), "1.17") { // its go.mod does not list them all
		listed, _ := tool.Run(ctx, "list", "-e", "-deps", "-f", "{{with .Module}}{{.Path}} {{.Version}}{{end}}", "./...") // the build reports what is wrong
		for line := range strings.Lines(string(listed)) {
			if f := strings.Fields(line); len(f) == 2 {
				versions[f[0]] = f[1]
			}
		}
	}
	for _, r := range mod.Require {
		versions[r.Mod.Path] = r.Mod.Version
	}
	return versions, nil
}

// Moved names every version that differs now, for the user. It is "" if none does.
func (was Versions) Moved(now Versions) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if name != "go" && now[name] != "" && now[name] != was[name] {
			lines = append(lines, fmt.Sprintf("%s %s -> %s", name, was[name], now[name]))
		}
	}
	if was["go"] != now["go"] {
		line := fmt.Sprintf("Go %s -> %s", was["go"], now["go"])
		if version.Lang("go"+was["go"]) != version.Lang("go"+now["go"]) {
			line += "; a godebug line keeps the old version's behaviour at run time"
		}
		if before(was["go"], "1.22") {
			line += ", but each turn of a loop now has its own variables"
		}
		lines = slices.Insert(lines, 0, line)
	}
	if len(lines) == 0 {
		return ""
	}
	return "These versions have moved:\n  " + strings.Join(lines, "\n  ")
}

// keep lowers the indirect requirements of the module that tool is in to the kept versions,
// from where tidying raises each only as far as a direct one needs.
func keep(ctx context.Context, tool gotool.Tool, kept Versions) error {
	mod, err := GoMod(change.New(tool.Dir))
	if err != nil {
		return err
	}
	lowered := false
	for _, r := range mod.Require {
		if own := kept[r.Mod.Path]; r.Indirect && own != "" && semver.Compare(own, r.Mod.Version) < 0 {
			lowered, err = true, cmp.Or(err, mod.AddRequire(r.Mod.Path, own))
		}
	}
	if !lowered || err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(tool.Dir, "go.mod"), modfile.Format(mod.Syntax), 0o666); err != nil {
		return err
	}
	_, err = tool.Run(ctx, "mod", "tidy")
	return err
}

// A godebugged file is a go.mod or a go.work.
type godebugged interface{ AddGodebug(key, value string) error }

// keepBehaviour keeps the defaults of TLS, HTTP and the runtime, which follow the go line, at those of the version that it was.
// The patterns of Go 1.22's ServeMux are the exception if imports has a module that uses them.
func keepBehaviour(file godebugged, settings []*modfile.Godebug, was, now string, imports []string) (err error) {
	value := func(key string) string {
		if i := slices.IndexFunc(settings, func(s *modfile.Godebug) bool { return s.Key == key }); i >= 0 {
			return settings[i].Value
		}
		return ""
	}
	defaults := cmp.Or(value("default"), version.Lang("go"+was))
	if defaults != version.Lang("go"+now) {
		err = file.AddGodebug("default", defaults)
	}
	usesMux := slices.Contains(imports, Path("modules/admin")) || slices.Contains(imports, Path("modules/httpserver"))
	if usesMux && version.Compare(defaults, "go1.22") < 0 && value("httpmuxgo121") == "" {
		err = cmp.Or(err, file.AddGodebug("httpmuxgo121", "0"))
	}
	return err
}
