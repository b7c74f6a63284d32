package generate

import (
	"errors"
	"fmt"
	"go/format"
	"io/fs"
	"path"
	"strings"
	"text/template"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/source/change"
)

const extension = ".tmpl"

var templates, _ = fs.Sub(lastcall.Source(), "templates") // the name is valid

// execute runs the named template among those in the files that match the patterns. A
// later file replaces an earlier one of the same name. It returns fs.ErrNotExist without one.
func (v view) execute(name string, patterns ...string) (string, error) {
	set := template.New("").Funcs(template.FuncMap{"variable": variable})
	for _, pattern := range patterns {
		if found, _ := fs.Glob(templates, pattern); len(found) > 0 {
			if _, err := set.ParseFS(templates, found...); err != nil {
				return "", err
			}
		}
	}
	if set.Lookup(name) == nil {
		return "", fmt.Errorf("the template %s in %s: %w", name, path.Dir(patterns[0]), fs.ErrNotExist)
	}
	var text strings.Builder
	err := set.ExecuteTemplate(&text, name, v)
	return text.String(), err
}

// render returns what the template for a file gives, such as service/main.go.
func (v view) render(file string) (string, error) {
	text, err := v.execute(path.Base(file)+extension, file+extension)
	if err != nil || path.Ext(file) != ".go" {
		return text, err
	}
	neat, err := format.Source([]byte(text))
	if err != nil {
		return "", fmt.Errorf("rendering %s: %w", file, err)
	}
	return string(neat), nil
}

// renderIfAny returns "" if there is no such template.
func (v view) renderIfAny(file string) (string, error) { return ifAny(v.render(file)) }

func ifAny(text string, err error) (string, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return text, err
}

// renderDir renders the templates below dir, if there is one, as files below into.
func (v view) renderDir(dir, into string) (change.Files, error) {
	files := change.Files{}
	return files, fs.WalkDir(templates, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil // only a directory that is not there fails in memory
		}
		name = strings.TrimSuffix(name, extension)
		files[path.Join(into, strings.TrimPrefix(name, dir+"/"))], err = v.render(name)
		return err
	})
}

// moduleTemplate runs one of the instance's module, or of its driver.
func (v view) moduleTemplate(name string) (string, error) {
	dir := path.Join("modules", v.Of.Name)
	return v.execute(name, path.Join(dir, "*"+extension), path.Join(dir, v.driverOf(v.Of.Module), "*"+extension))
}

// part returns "" if the instance's module defines none of that name.
func (v view) part(name string) (string, error) { return ifAny(v.moduleTemplate(name)) }
