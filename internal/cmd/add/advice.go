package add

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/source/edit"
)

// advise says where the app's own hooks stop, and which need a stage.
func advise(w io.Writer, hooks []edit.Hook) {
	hooks = slices.DeleteFunc(hooks, func(h edit.Hook) bool { return h.Assigned })
	if len(hooks) == 0 {
		fmt.Fprintln(w, "\nThe app's source shows no plain fx.Hook without a stage.")
	} else {
		fmt.Fprintln(w, "\nThe app's own hooks stop in fx's order: after servers and consumers, before what they use,")
		fmt.Fprintln(w, "and otherwise between the pools and the clients.")
	}
	var lines []string
	for _, h := range hooks {
		fmt.Fprintf(w, "  %s  %s\n", h.Place, h.Name)
		if h.Stage != "" {
			lines = append(lines, fmt.Sprintf("  lifecycle.Assign(%s, lifecycle.%s), // %s uses %s\n", h.Target, h.Stage, h.Name, h.Evidence))
		}
	}
	if len(lines) > 0 {
		fmt.Fprintf(w, "These take in work, and should stop first. Add beside lifecycle.Module():\n%s", strings.Join(lines, ""))
	} else if len(hooks) > 0 {
		fmt.Fprintln(w, "If one is a server or a consumer, give it its stage, as in lifecycle.Assign(NewServer, lifecycle.Server).")
	}
	fmt.Fprintln(w, `"scaffold graph" shows the whole plan, with the hooks of other modules and each step's name.`)
}

// toPaste is for an app that cannot be edited.
func toPaste(modules []catalog.Instance, linked []string) string {
	var imports, options strings.Builder
	for _, m := range modules {
		if line := fmt.Sprintf("\t%q\n", m.Option().Package); !strings.Contains(imports.String(), line) {
			imports.WriteString(line)
		}
		fmt.Fprintf(&options, "\t%s,\n", m.Option())
	}
	for _, pkg := range linked {
		fmt.Fprintf(&imports, "\t_ %q\n", pkg)
	}
	return fmt.Sprintf("If a library builds the app, give it these options, outside any fx.Module:\n\n%s\nwith these imports:\n\n%s\n"+
		"Then \"scaffold upgrade\" adds the library to the module", &options, &imports)
}
