package add

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/settings"
)

// makeUpRecord describes, for the templates, an app that was not generated.
func (j *job) makeUpRecord() {
	path := j.app.Module()
	j.record = generate.Record{Name: generate.NameOf(path), Module: path, Callers: callerkind.Push.Name}
	j.record.With = catalog.Optional().Where(func(m *catalog.Module) bool { return j.has(m.Plain()) || slices.Contains(j.modules, m.Plain()) }).Names()
	if sql := catalog.All.Named("sql"); !j.record.Has(sql.Name) && j.app.Provides(sql.Provides) != "" { // its own will do
		j.record.With = append(j.record.With, sql.Name)
	}
}

// regenerate gives a generated service what new would have written with the modules: the
// others that they need, the deployment, the tests' servers. main.go, the settings, the drill
// file and the examples are edited as in any app.
func (j *job) regenerate(was generate.Record) error {
	j.record = was
	if _, err := os.Stat(j.set.Path(generate.PieceDir(generate.ExampleName))); err != nil && was.Sample == generate.Examples {
		j.record.Sample = generate.None // they have been deleted
	}
	before, err := renderWiring(j.record)
	if err != nil {
		return err
	}
	if err := j.extendRecord(); err != nil {
		return err
	}
	after, err := renderWiring(j.record)
	if err != nil {
		return err
	}
	merged, conflicts, err := generate.Merge(j.set, before, after)
	if len(conflicts) > 0 {
		j.notes = append(j.notes, "Left alone, because of your edits: "+strings.Join(conflicts, ", ")+".")
	}
	const servers = "servers_test.go"
	if before[servers] != after[servers] && merged[servers] == "" {
		j.notes = append(j.notes, fmt.Sprintf("Keep the service's tests on loopback, and on stand-ins, as a new service does:\n\n%s", after[servers]))
	}
	return cmp.Or(err, j.set.WriteAll(merged), j.followCallers(was), generate.MoveBase(j.set, was, j.record, conflicts), j.set.Write(generate.RecordFile, j.record.JSON()))
}

// renderWiring returns the files that depend on the modules alone, as in a service with no code of its own.
func renderWiring(r generate.Record) (change.Files, error) {
	if r.Sample != "" {
		r.Sample = generate.None
	}
	files, err := generate.Render(r)
	delete(files, "main.go")
	delete(files, settings.File)
	return files, err
}

// extendRecord notes the modules in the record, and adds to the job those that they need.
func (j *job) extendRecord() error {
	r := &j.record
	options := generate.Options{Dir: j.set.Dir, Module: r.Module, With: slices.Clone(r.With), DB: r.DB, Callers: r.Callers}
	for _, m := range j.modules {
		switch {
		case m != m.Plain():
			r.Named = append(r.Named, m.String())
		case !m.Always:
			options.With = append(options.With, m.Name)
			if m.Drivers != nil {
				options.DB = j.db()
			}
		}
	}
	now, notes, err := options.Resolve()
	if err != nil {
		return err
	}
	for _, m := range now.Modules() {
		if !m.Always && !r.Has(m.Name) && !slices.Contains(j.modules, m.Plain()) && !j.has(m.Plain()) {
			j.modules = append(j.modules, m.Plain())
		}
	}
	if j.gainsRegistry() {
		r.Callers = callerkind.Auto.Name
	}
	r.With, r.DB, j.notes = now.With, now.DB, append(j.notes, notes...)
	return nil
}
