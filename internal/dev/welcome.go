package dev

import (
	"fmt"
	"io"
	"strings"

	"github.com/lastcall/lastcall/internal/service"
)

// welcome says what to try. It is one write, so that no log line lands inside it.
func welcome(w io.Writer, svc *service.Service, adminAddr, httpAddr, grpcAddr string) {
	var tries []string
	if httpAddr != "" {
		if svc.Imports(svc.Module + "/internal/orders") { // the sample is still there
			tries = append(tries, fmt.Sprintf(`curl http://%s/orders -d '{"item":"tea","quantity":2}'`, httpAddr))
		} else {
			tries = append(tries, fmt.Sprintf("curl http://%s/", httpAddr))
		}
	}
	if grpcAddr != "" {
		tries = append(tries, fmt.Sprintf("grpcurl -plaintext %s list", grpcAddr))
	}
	if adminAddr != "" {
		tries = append(tries, fmt.Sprintf("curl http://%s/metrics", adminAddr))
	}
	text := "\nRunning. Ctrl-C stops it and shows the timeline."
	if len(tries) > 0 {
		text += " Try:\n\n  " + strings.Join(tries, "\n  ")
	}
	fmt.Fprint(w, text+"\n\n")
}
