package lifecycle

import (
	"errors"

	"go.uber.org/fx"
	"go.uber.org/fx/fxevent"
)

// inclusion is supplied once for each time that Module is in the app.
type inclusion struct{}

type guardParams struct {
	fx.In
	Inclusions []inclusion   `group:"lastcall.inclusions"`
	Shutdowner fx.Shutdowner `optional:"true"`
}

// misuseGuard explains the errors that fx gives for a misplaced Module. Those
// stop all constructors and invokes but a logger's, so the guard is the logger
// of an empty module.
func misuseGuard() fx.Option {
	return fx.Options(
		fx.Supply(fx.Annotated{Group: "lastcall.inclusions", Target: inclusion{}}),
		fx.Module("lifecycle", fx.WithLogger(checkUse)),
	)
}

func checkUse(p guardParams) (fxevent.Logger, error) {
	switch {
	case len(p.Inclusions) > 1:
		return nil, errors.New("lifecycle.Module() is in this app twice; remove one")
	case p.Shutdowner == nil: // fx refused an option before it provided anything
		return nil, errors.New("if lifecycle.Module() is inside an fx.Module, where it cannot see the other hooks, pass it to fx.New instead")
	}
	return fxevent.NopLogger, nil
}
