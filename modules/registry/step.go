package registry

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

// Step returns the hook that lists the instance in r while it can serve.
// stopTimeout limits each deregistration.
func Step(r Registry, stopTimeout time.Duration) lifecycle.Hook {
	var listed, lingers bool // lingers: a deregistration has failed
	setListed := func(ctx context.Context, want bool) (err error) {
		switch {
		case want && !listed:
			err = r.Register(ctx)
			listed = err == nil
		case !want && (listed || lingers):
			ctx, cancel := context.WithTimeout(ctx, stopTimeout)
			defer cancel()
			err = r.Deregister(ctx)
			listed, lingers = false, err != nil
		}
		return err
	}
	return lifecycle.Hook{
		Name:    r.Name(),
		Stage:   lifecycle.Registry,
		OnStart: func(ctx context.Context) error { return setListed(ctx, true) },
		OnStop: func(ctx context.Context) error {
			if listed || lingers {
				return r.Deregister(ctx)
			}
			return nil
		},
		SetListed:   setListed,
		Timeout:     stopTimeout,
		Independent: true,
	}
}
