package admin

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

// progress is the answer to GET /progress.
type progress struct {
	Version int            `json:"version"`
	State   string         `json:"state"`
	Steps   []stepProgress `json:"steps"`
	// Callers are those that the wait is or was for.
	Callers []lifecycle.CallerReport `json:"callers,omitempty"`
}

type stepProgress struct {
	Name  string          `json:"name"`
	Stage lifecycle.Stage `json:"stage"`
	// Stop is "pending", "stopping", or the outcome.
	Stop     string        `json:"stop"`
	Duration time.Duration `json:"duration_ns,omitempty"`
	Running  int64         `json:"running"`
	Queued   int64         `json:"queued"`
}

func addPlan(mux *http.ServeMux, c *lifecycle.Container) {
	mux.HandleFunc("GET /plan", func(w http.ResponseWriter, _ *http.Request) {
		plan, _ := c.Plan() // an app without a plan does not start
		writeJSON(w, plan)
	})
	mux.HandleFunc("GET /progress", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, progressOf(c))
	})
}

func progressOf(c *lifecycle.Container) progress {
	p := progress{Version: 1, Callers: c.Callers()}
	for _, s := range c.Steps() {
		stop := "pending"
		if s.Outcome != "" {
			stop = string(s.Outcome)
		} else if s.Stopping {
			stop = "stopping"
		}
		p.Steps = append(p.Steps, stepProgress{s.Name, s.Stage, stop, s.StopDuration, s.Work.Running, s.Work.Queued})
	}
	p.State = c.State().String() // read last, so that it is never behind the steps
	return p
}

func writeJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	_ = out.Encode(v) // it fails only if the caller has gone
}
