// Package action is where a module offers operators something to do, and the
// admin module serves it, without either linking the other.
package action

import (
	"context"

	"go.uber.org/fx"
)

// An Action is served for POST, to those who may withdraw the service.
type Action struct {
	// Path holds {name}, whose value Run gets.
	Path string
	// Run returns a line for the operator.
	Run func(ctx context.Context, name string) (string, error)
}

// Invalid is an error of the operator's, which sending again cannot mend.
type Invalid struct{ Err error }

func (i Invalid) Error() string { return i.Err.Error() }

// Provide offers the Action that a constructor returns. tag is that of its one parameter.
func Provide(constructor any, tag string) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.ParamTags(tag), fx.ResultTags(`group:"lastcall.actions"`)))
}

// All takes the app's actions.
type All struct {
	fx.In
	Actions []Action `group:"lastcall.actions"`
}
