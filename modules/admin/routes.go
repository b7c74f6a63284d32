package admin

import (
	"fmt"
	"net/http"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/action"
)

func routes(c *lifecycle.Container, cfg Config, metrics http.Handler, actions []action.Action) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, c.State())
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch state := c.State(); {
		case state != lifecycle.StateRunning:
			http.Error(w, state.String(), http.StatusServiceUnavailable)
		case c.Withdrawn():
			http.Error(w, "withdrawn", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, state)
		}
	})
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
