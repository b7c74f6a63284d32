// Package roster is a registry from outside the library: a directory with a file for each instance.
package roster

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/registry"
)

// Module lists the service under a name, in the directory that ROSTER names.
func Module(service string) fx.Option {
	return fx.Options(
		registry.Provide[*roster](func(c *lifecycle.Container) *roster { return &roster{container: c, service: service} }),
		fx.Invoke(func(c *lifecycle.Container, r *roster) { c.Append(registry.Step(r, time.Second)) }),
	)
}

type roster struct {
	container     *lifecycle.Container
	service, file string
}

func (r *roster) Name() string { return "roster" }

func (r *roster) Register(context.Context) error {
	at, err := registry.Locate(r.container.Steps(), r.Name(), "", 0)
	if err != nil {
		return err
	}
	r.file = filepath.Join(os.Getenv("ROSTER"), fmt.Sprint(r.service, "@", netip.AddrPortFrom(at.IP(netip.IPv6Loopback()), at.Port)))
	return os.WriteFile(r.file, nil, 0o600)
}

func (r *roster) Deregister(context.Context) error { return os.RemoveAll(r.file) }

func (r *roster) Watch(_ context.Context, service string, update func([]registry.Instance)) (func(), error) {
	look := func() {
		var all []registry.Instance
		prefix := filepath.Join(os.Getenv("ROSTER"), service+"@")
		files, _ := filepath.Glob(prefix + "*")
		for _, file := range files {
			at := netip.MustParseAddrPort(file[len(prefix):])
			all = append(all, registry.NewInstance(at.Addr().String(), uint64(at.Port()), 1, nil))
		}
		update(all)
	}
	look()
	done := make(chan struct{})
	var looking sync.WaitGroup
	looking.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
				look()
			}
		}
	})
	return func() { close(done); looking.Wait() }, nil
}
