package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/action"
)

func routes(p params, metrics http.Handler, actions []action.Action) http.Handler {
	c, cfg := p.Container, p.Config
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, c.State())
	})
	mux.HandleFunc("GET /startz", func(w http.ResponseWriter, _ *http.Request) {
		state := c.State()
		answer(w, state >= lifecycle.StateRunning, state.String())
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { readiness(w, c, p.Checks) })
	mux.Handle("GET /settings", command(cfg.Token, func(context.Context, string) (string, error) {
		var text strings.Builder
		err := p.Source.Print(&text)
		return strings.TrimSuffix(text.String(), "\n"), err
	}))
	mux.Handle("POST /withdraw", command(cfg.Token, says("withdrawn", c.Withdraw)))
	mux.Handle("POST /restore", command(cfg.Token, says("restored", c.Restore)))
	for _, a := range actions {
		mux.Handle("POST "+a.Path, command(cfg.Token, a.Run))
	}
	mux.Handle("GET /metrics", metrics)
	addPlan(mux, c)
	if cfg.Pprof {
		addProfiles(mux)
	}
	return mux
}

// readiness answers with the service's state, and then a line for each check.
func readiness(w http.ResponseWriter, c *lifecycle.Container, checks *Checks) {
	var lines []string
	passed := false
	if c.State() == lifecycle.StateRunning {
		lines, passed = checks.run()
	}
	switch state := c.State(); { // read again, since the stop may have begun meanwhile
	case state != lifecycle.StateRunning:
		answer(w, false, state.String())
	case c.Withdrawn():
		answer(w, false, slices.Insert(lines, 0, "withdrawn")...)
	default:
		answer(w, passed, slices.Insert(lines, 0, state.String())...)
	}
}

func answer(w http.ResponseWriter, ok bool, lines ...string) {
	if text := strings.Join(lines, "\n"); ok {
		fmt.Fprintln(w, text)
	} else {
		http.Error(w, text, http.StatusServiceUnavailable)
	}
}
