package app

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/library"
)

//go:embed fence/fence.go
var fenceSource string

// fenceFlags writes into dir what links package fence into the app, and returns the build's flags for it.
// The app's own directory stays as it is.
func (a *App) fenceFlags(dir string) ([]string, error) {
	const name = "scaffoldfence"
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{
		filepath.Join(a.mainDir, name, "fence.go"): filepath.Join(dir, "fence.go"),
		filepath.Join(a.mainDir, name+".go"):       filepath.Join(dir, "import.go"),
	}})
	if err != nil {
		return nil, err
	}
	return []string{"-overlay=" + filepath.Join(dir, "overlay.json"), "-ldflags=-s -w -checklinkname=0"}, change.Files{
		"overlay.json": string(overlay),
		"fence.go":     fenceSource,
		"import.go":    fmt.Sprintf("//go:build unix\n\npackage main\n\nimport _ %q\n", a.importPath+"/"+name),
	}.Write(dir)
}

// frame matches a function of a stack trace, with its file and line.
var frame = regexp.MustCompile(`(?m)^(?:created by )?(\S+?)(?:\([^()]*\)| in goroutine \d+)\n\t(.+):(\d+)(?: \+0x\w+)?$`)

// readAttempts returns what the fence has recorded.
func (a *App) readAttempts(file string) (attempts []plan.Attempt) {
	data, _ := os.ReadFile(file) // there is none if the app has tried nothing
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var recorded struct{ Kind, Addr, Stack string }
		if decoder.Decode(&recorded) != nil {
			return attempts
		}
		attempt := plan.Attempt{Serves: recorded.Kind == "serves", Addr: recorded.Addr, InConstructor: strings.Contains(recorded.Stack, "go.uber.org/fx.New(")}
		attempt.Function, attempt.Place = a.ownFrame(recorded.Stack)
		attempts = append(attempts, attempt)
	}
}

// ownFrame returns the first of the module's own functions in a stack trace, if there is one.
func (a *App) ownFrame(stack string) (function, place string) {
	for _, m := range frame.FindAllStringSubmatch(stack, -1) {
		if name := a.ownFile(m[2]); name != "" && !strings.Contains(name, "scaffoldfence") {
			return m[1][strings.LastIndex(m[1], "/")+1:], name + ":" + m[3]
		}
	}
	return "", ""
}

// ownFile returns the path from Home of one of the module's own files, and "" for any other.
func (a *App) ownFile(path string) string {
	inModule, err := filepath.Rel(a.Root, path)
	if inModule = filepath.ToSlash(inModule); err != nil || !filepath.IsLocal(inModule) || strings.HasPrefix(inModule, "vendor/") || strings.HasPrefix(inModule, library.Dir+"/") {
		return ""
	}
	name, _ := filepath.Rel(a.Home, path) // both are absolute
	return filepath.ToSlash(name)
}
