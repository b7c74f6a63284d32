package add

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/source/edit"
)

// advise says where the app's own hooks stop.
func (j *job) advise() {
	var given, unsure, rest, further []string
	for _, h := range j.hooks {
		line := fmt.Sprintf("  %s  %s", h.Place, h.Name)
		switch {
		case h.Assigned:
			continue
		case h.Settled():
			given = append(given, fmt.Sprintf("%s gets %s: it %s", line, h.Stage, h.Evidence))
		case h.Stage != "":
			unsure = append(unsure, fmt.Sprintf("%s may be a %s: it %s, but %s", line, h.Stage, h.Evidence, h.Doubt))
		default:
			rest = append(rest, line)
		}
		if h.Endless {
			further = append(further, fmt.Sprintf("  %s  never shuts its server down, so the exit cuts off requests in flight; call its Shutdown in OnStop", h.Place))
		}
	}
	for _, stray := range j.app.Strays() {
		further = append(further, fmt.Sprintf("  %s  no hook is seen to run %s, so a stop may not drain it", stray.Place, stray.Evidence))
	}
	section := func(title string, lines []string, end string) {
		if len(lines) > 0 {
			fmt.Fprintf(j.out, "\n%s\n%s\n%s", title, strings.Join(lines, "\n"), end)
		}
	}
	var watch string
	if slices.ContainsFunc(j.hooks, func(h edit.Hook) bool { return h.Settled() && h.Stage == "Server" }) {
		watch = "A server now waits for shutdown.wait.max before it stops. One line lets that end as soon as its callers have left:\n" +
			"httpwatch.Handler(lc, handler), or grpcwatch.Option(lc) for gRPC, and then \"scaffold upgrade\".\n"
	}
	section("These hooks get their stage. A Server or a Consumer starts after the hooks that have none, and stops before them:", given, watch)
	section("It is not sure of these, and has left them in fx's order, with no wait for callers:", unsure, "")
	section("These stop in fx's order, after servers and consumers:", rest, "If one takes in work, give it its stage, as in lifecycle.Assign(NewServer, lifecycle.Server).\n")
	section("To mend in the app:", further, "")
	fmt.Fprintln(j.out, "\n\"scaffold graph --check\" reviews the whole plan, and the deployment files.")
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
