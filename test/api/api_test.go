// Package api holds the library's exported names to those that were released.
package api

import (
	"bytes"
	"flag"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/lastcall/lastcall"

var update = flag.Bool("update", false, "add new names to the baseline")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheAPIIsThatOfTheBaseline(t *testing.T) {
	now := &apidiff.Module{Path: module}
	for _, pkg := range must(packages.Load(&packages.Config{Dir: "../..", Mode: packages.LoadTypes}, "./config/...", "./lifecycle/...", "./modules/...")) {
		if len(pkg.Errors) > 0 {
			t.Fatal(pkg.Errors)
		}
		if !strings.Contains(pkg.PkgPath, "/internal") {
			now.Packages = append(now.Packages, pkg.Types)
		}
	}
	released, imports := &apidiff.Module{Path: module}, map[string]*types.Package{}
	for _, file := range must(filepath.Glob("baseline/*")) {
		path := module + "/" + strings.ReplaceAll(filepath.Base(file), ".", "/")
		released.Packages = append(released.Packages, must(gcexportdata.Read(bytes.NewReader(must(os.ReadFile(file))), token.NewFileSet(), imports, path)))
	}
	for _, change := range apidiff.ModuleChanges(released, now).Changes {
		if !change.Compatible {
			t.Errorf("this breaks programs: %s", change.Message)
		} else if !*update {
			t.Errorf("this will be a promise; if it is meant, run with -update: %s", change.Message)
		}
	}
	if !*update || t.Failed() {
		return
	}
	for _, pkg := range now.Packages {
		var out bytes.Buffer
		must(0, gcexportdata.Write(&out, token.NewFileSet(), pkg)) // an empty file set leaves the paths out
		must(0, os.WriteFile("baseline/"+strings.ReplaceAll(strings.TrimPrefix(pkg.Path(), module+"/"), "/", "."), out.Bytes(), 0o666))
	}
}
