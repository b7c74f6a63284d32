package dev

import (
	"fmt"
	"io"
	"strings"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/generate"
)

// sampleRequests are what to try on a service that still imports a sample's package.
var sampleRequests = map[string]string{
	"internal/orders":                       `curl http://%s/orders -d '{"item":"tea","quantity":2}'`,
	generate.PieceDir(generate.ExampleName): `curl http://%s/example -d '{"text":"hello"}'`,
}

// welcome says what to try. It is one write, so that no log line lands inside it.
func welcome(w io.Writer, a *app.App, settings map[string]string) {
	var tries strings.Builder
	for _, m := range a.Modules() {
		try := m.Port.Try
		for pkg, request := range sampleRequests {
			if m.Name == "http" && a.Imports(pkg) {
				try = request
			}
		}
		if try != "" {
			fmt.Fprintf(&tries, "\n  "+try, settings[m.Section+".addr"])
		}
	}
	text := "\nRunning. Ctrl-C stops it and shows the timeline."
	if tries.Len() > 0 {
		text += " Try:\n" + tries.String()
	}
	fmt.Fprint(w, text+"\n\n")
}
