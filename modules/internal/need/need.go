// Package need explains what an app lacks for one of our modules.
package need

import (
	"fmt"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
)

type params struct {
	fx.In
	Container *lifecycle.Container `optional:"true"`
}

// Lifecycle fails an app that has no lifecycle.Module. A module lists it
// first, and gives the name of its package.
func Lifecycle(module string) fx.Option {
	return fx.Invoke(func(p params) error {
		if p.Container == nil {
			return fmt.Errorf("the %s module needs lifecycle.Module(); add that to fx.New", module)
		}
		return nil
	})
}
