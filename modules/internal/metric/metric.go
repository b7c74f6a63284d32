// Package metric is where a module offers figures of its own, and the admin module
// serves them, without either linking the other.
package metric

import (
	"net/http"
	"strconv"
	"time"

	"go.uber.org/fx"
)

// A Sample is one figure now. One whose name ends in _total is a counter, and any other a gauge.
type Sample struct {
	Name, Help string
	Labels     map[string]string
	Value      float64
}

// A Source is asked at each scrape, and must answer at once.
type Source func() []Sample

// A Registry takes the figures of an app. The admin module provides it.
type Registry interface {
	Add(Source)
	// Timer returns the histogram of that name, in seconds. All who ask for it must give the same labels.
	Timer(name, help string, labels ...string) Timer
}

// A Timer records how long something took, under the values of its labels.
type Timer func(took time.Duration, values Values)

// Values are those of a Timer's labels, in their order.
type Values [5]string

// Other stands for every value of a label that a caller could have made up.
const Other = "_OTHER"

// Provide offers the figures of the app's T.
func Provide[T any](samples func(T) []Sample) fx.Option {
	source := func(of T) Source { return func() []Sample { return samples(of) } }
	return fx.Provide(fx.Annotate(source, fx.ResultTags(`group:"lastcall.metrics"`)))
}

// All takes the sources that were offered with Provide.
type All struct {
	fx.In
	Sources []Source `group:"lastcall.metrics"`
}

// Method returns the label for an HTTP method.
func Method(method string) string {
	switch method {
	case "":
		return http.MethodGet
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodConnect, http.MethodOptions, http.MethodTrace, "QUERY":
		return method
	}
	return Other
}

var statuses = func() (all [600]string) {
	for code := 100; code < len(all); code++ {
		all[code] = strconv.Itoa(code)
	}
	return all
}()

// Status returns the label for an HTTP status, which for 0 is empty.
func Status(code int) string {
	if code < 0 || code >= len(statuses) {
		return Other
	}
	return statuses[code]
}

// Pool returns OpenTelemetry's figures for the connections of a step.
func Pool(step string, used, idle int) []Sample {
	count := func(state string, n int) Sample {
		return Sample{"db_client_connection_count", "Connections that are in use, or idle.",
			map[string]string{PoolLabel: step, "db_client_connection_state": state}, float64(n)}
	}
	return []Sample{count("used", used), count("idle", idle)}
}

// Waits returns the figures of those who have had to wait for one of a step's connections.
func Waits(step string, n int64, total time.Duration) []Sample {
	labels := map[string]string{PoolLabel: step}
	return []Sample{
		{"lastcall_connection_waits_total", "Times that work has waited for a connection.", labels, float64(n)},
		{"lastcall_connection_wait_seconds_total", "How long work has waited for connections.", labels, total.Seconds()},
	}
}

// PoolLabel names the step that a pool of connections belongs to.
const PoolLabel = "db_client_connection_pool_name"
