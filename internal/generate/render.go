package generate

import (
	"cmp"
	"maps"
	"path"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/settings"
)

// Render returns the files that the templates give for a service. Its record, its
// plan, go.mod and the library are not among them.
func Render(r Record) (change.Files, error) {
	v := view{Record: r}
	additions, err := v.sample()
	if err != nil {
		return nil, err
	}
	for _, a := range additions {
		v.Own = append(v.Own, a.Option)
	}
	files, err := v.renderDir("service", ".")
	if err != nil {
		return nil, err
	}
	for _, m := range r.Modules() {
		more, err := v.of(m.Plain()).renderDir(path.Join("modules", m.Name, "files"), ".")
		if err != nil {
			return nil, err
		}
		maps.Copy(files, more)
		if files[settings.File], err = AddSection(files[settings.File], r, m.Plain()); err != nil {
			return nil, err
		}
	}
	for _, a := range additions {
		maps.Copy(files, a.Files)
		var settingsErr, drillErr error
		files[settings.File], settingsErr = settings.Graft(files[settings.File], a.Settings)
		if a.Drill != "" {
			files[DrillFile], drillErr = AddToDrill(files[DrillFile], r, a)
		}
		if err := cmp.Or(settingsErr, drillErr); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// AddSection returns the text of a settings file with the section of an instance.
// An empty text gets the file's opening comment too.
func AddSection(text string, r Record, i catalog.Instance) (_ string, err error) {
	v := view{Record: r, Of: i}
	if text == "" {
		text, err = v.render("service/" + settings.File)
	}
	body, bodyErr := v.moduleTemplate("settings.yaml" + extension)
	if err := cmp.Or(err, bodyErr); err != nil {
		return "", err
	}
	return settings.AddSection(text, i.Key(), body)
}
