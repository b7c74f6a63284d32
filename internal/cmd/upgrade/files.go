package upgrade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/lifecycle"
)

// upgradeFiles merges what the templates have gained into the generated files. They
// change together or not at all, since a figure in one, such as the stop's timeout,
// has to fit that in another, such as the grace period.
func (j *job) upgradeFiles() (err error) {
	record := j.record
	var base change.Files
	if j.generated() {
		base, err = generate.ReadBase(j.set, record)
	} else {
		record, err = j.makeUpRecord()
	}
	if err != nil {
		return err
	}
	record.Runtime = j.runtime.Flag()
	all, err := generate.Render(record)
	if err != nil {
		return err
	}
	fresh := generate.Managed(all)
	if base == nil {
		return j.showDifference(fresh)
	}
	merged, conflicts, err := generate.Merge(j.set, base, fresh)
	if err != nil {
		return err
	}
	if len(conflicts) > 0 && !j.KeepMine {
		for _, name := range conflicts {
			j.notes = append(j.notes, fmt.Sprintf("Conflict: you have edited %s where the templates make this change:\n%s", name, diff(name, base[name], fresh[name])))
		}
		j.conflicts = conflicts
		return nil
	}
	if record.Runtime != j.record.Runtime {
		merged[generate.RecordFile] = record.JSON()
	}
	return cmp.Or(j.set.WriteAll(merged), generate.WriteBase(j.set, fresh))
}

// showDifference is for files of which the owner's edits cannot be told from the templates' changes.
func (j *job) showDifference(fresh change.Files) error {
	var diffs []string
	for _, name := range slices.Sorted(maps.Keys(fresh)) {
		text, exists, err := j.set.Read(name)
		if err != nil {
			return err
		}
		if exists && text != fresh[name] {
			diffs = append(diffs, diff(name, text, fresh[name]))
		}
	}
	if len(diffs) > 0 {
		j.notes = append(j.notes, "There is no record to merge from, so these files were left alone. A new service would differ from them so:\n"+strings.Join(diffs, "\n"))
	}
	return nil
}

func diff(name, from, to string) string {
	return strings.TrimSuffix(udiff.Unified("a/"+name, "b/"+name, from, to), "\n")
}

// uses reports whether the service imports a module's package.
func (j *job) uses(m *catalog.Module) bool {
	return slices.Contains(j.imports, library.Path(m.Package))
}

// makeUpRecord describes a service that has no record, by what it imports.
func (j *job) makeUpRecord() (generate.Record, error) {
	mod, err := library.GoMod(j.set)
	if err != nil {
		return generate.Record{}, err
	}
	modules := catalog.Optional().Where(j.uses)
	r := generate.Record{Name: generate.NameOf(mod.Module.Mod.Path), Module: mod.Module.Mod.Path, With: modules.Names(), Callers: callerkind.Push.Name}
	if len(modules.In(lifecycle.Registry)) > 0 {
		r.Callers = callerkind.Auto.Name
	}
	for _, m := range modules {
		// SQLite is the last, and may be there for development only.
		linked := slices.IndexFunc(m.Drivers, func(name string) bool { return slices.Contains(j.imports, library.Path(m.Driver(name))) })
		if m.Drivers != nil {
			r.DB = m.Drivers[max(linked, 0)]
		}
	}
	return r, nil
}
