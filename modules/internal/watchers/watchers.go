// Package watchers gives a module whatever the app has to observe it with.
package watchers

import (
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/tracing"
)

// In is a constructor's parameter. Each field is nil in an app without its module, and then costs nothing.
type In struct {
	fx.In
	Metrics metric.Registry `optional:"true"` // from admin
	Tracer  tracing.Tracer  `optional:"true"` // from telemetry
}
