// Package metric is where a module offers figures of its own, and the admin module
// serves them, without either linking the other.
package metric

import "go.uber.org/fx"

// A Sample is one figure now. One whose name ends in _total is a counter, and any other a gauge.
type Sample struct {
	Name, Help string
	Labels     map[string]string
	Value      float64
}

// A Source is asked at each scrape, and must answer at once.
type Source func() []Sample

// Provide offers the figures of the app's T.
func Provide[T any](samples func(T) []Sample) fx.Option {
	source := func(of T) Source { return func() []Sample { return samples(of) } }
	return fx.Provide(fx.Annotate(source, fx.ResultTags(`group:"lastcall.metrics"`)))
}

// All takes the app's sources.
type All struct {
	fx.In
	Sources []Source `group:"lastcall.metrics"`
}
