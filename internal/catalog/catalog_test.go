package catalog_test

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/lifecycle"
)

// textOf returns the text of the files that match a pattern in the library's source.
func textOf(pattern string) string {
	var text strings.Builder
	names, _ := fs.Glob(lastcall.Source(), pattern)
	for _, name := range names {
		if data, err := fs.ReadFile(lastcall.Source(), name); err == nil && !strings.HasSuffix(name, "_test.go") {
			text.Write(data)
		}
	}
	return text.String()
}

func TestNoModuleLacksAPart(t *testing.T) {
	manual, err := os.ReadFile("../../docs/modules.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range catalog.All {
		code, templates := textOf(m.Package+"/*.go"), "templates/modules/"+m.Name
		ports := catalog.All.Where(func(other *catalog.Module) bool { return other.Port.Number == m.Port.Number })
		hasAddress := func(dir string) bool { return strings.Contains(textOf(dir+"/*.tmpl"), `{{define "address"}}`) }
		for part, has := range map[string]bool{
			"a name of its own":                      catalog.All.Named(m.Name) == m,
			"a function Module":                      strings.Contains(code, "\nfunc Module("),
			"the function that Named gives":          m.Named == "" || strings.Contains(code, "\nfunc "+m.Named+"(name string)"),
			"a Named function for its Instance":      m.Instance == "" || m.Named != "",
			"a Stage":                                m.Stage != "" || m.Always || m.Needs != nil,
			"a template for its settings":            textOf(templates+"/settings.yaml.tmpl") != "",
			"its Section in config's own list":       m.Package == "lifecycle" || isOptional(t, m.Section),
			"an Example, and its template":           m.Stage == "" || m.Stage == lifecycle.Monitor || strings.Contains(textOf(templates+"/example/files/*.go.tmpl"), "\nvar "+m.Example+" = "),
			"a test and drill lines for a Piece":     m.Piece == "" || m.Home != "" || textOf(templates+"/example/files/*_test.go.tmpl") != "" && textOf(templates+"/example/drill.yaml.tmpl") != "",
			"a Port for callers, as a Server":        (m.Stage == lifecycle.Server) == (m.Port.Service != 0),
			"a Port of its own":                      m.Port.Number == 0 || len(ports) == 1,
			"a Registry, as one of that stage":       (m.Stage == lifecycle.Registry) == (m.Registry != nil && m.Registry.Open != nil && m.Registry.Isolate != nil),
			"a Backend, as a registry or store":      m.Backend != "" || m.Stage != lifecycle.Registry && (m.Stage != lifecycle.Store || m.Needs != nil),
			"a Backend that is named as its Section": m.Backend == "" || string(m.Backend) == m.Section,
			"an address for its Backend":             m.Backend == "" || hasAddress(templates) || hasAddress(templates+"/*"),
			"a package for each of its Drivers":      !slices.ContainsFunc(m.Drivers, func(name string) bool { return textOf(m.Driver(name)+"/*.go") == "" }),
			"a module for each of its Needs":         !slices.ContainsFunc(m.Needs, func(n catalog.Need) bool { return catalog.All.Named(n.Module) == nil || n.Why == "" }),
			"a row in docs/modules.md":               m.Package == "lifecycle" || strings.Contains(string(manual), "[`"+path.Base(m.Package)+"`]"),
		} {
			if !has {
				t.Errorf("%s lacks %s", m.Name, part)
			}
		}
	}
}

// isOptional reports whether an app without the module ignores its section. config
// cannot ask the catalog, which no service links.
func isOptional(t *testing.T, section string) bool {
	t.Setenv("LASTCALL_CONFIG", "")
	t.Setenv(config.Variable(section+".anything"), "1")
	source, err := config.Load(t.TempDir())
	if err == nil {
		err = source.Check()
	}
	return err == nil || !strings.Contains(err.Error(), config.Variable(section+".anything"))
}

func TestEveryModuleOfTheLibraryIsInTheCatalog(t *testing.T) {
	dirs, _ := fs.Glob(lastcall.Source(), "modules/*")
	for _, dir := range dirs {
		listed := slices.ContainsFunc(catalog.All, func(m *catalog.Module) bool { return m.Package == dir })
		if isModule := strings.Contains(textOf(dir+"/*.go"), "\nfunc Module("); isModule != listed {
			t.Errorf("%s is a module: %t, and listed: %t", dir, isModule, listed)
		}
	}
}
