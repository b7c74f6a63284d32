// Package dubbo lets a service stand in for a Dubbo provider, and call one, over Triple, which is gRPC.
//
// The step "dubbo" announces each of the app's gRPC services under its Java interface, in the app's Nacos
// or ZooKeeper, by interface and by application. A client whose registry is "dubbo" finds providers both
// ways. Its service is Dubbo's own key, as in com.example.shop.Stock or GROUP/com.example.shop.Stock:VERSION.
//
// Dubbo's older binary protocol is not spoken.
package dubbo

import (
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/fx"
	"google.golang.org/grpc"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/directory"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/registry"
)

const name = directory.Step // and the settings' section

// lag covers a consumer that has seen ten changes, which applies further ones up to 5 s late, and a Nacos cluster's 1.5 s.
const lag = 7 * time.Second

// Module needs nacos.Module or zookeeper.Module. It adds the step "dubbo" if the app has grpcserver.Module.
func Module() fx.Option {
	return fx.Module(name, need.Lifecycle(name), registry.Provide[*dubbo](newDubbo), fx.Invoke(install))
}

type dubbo struct {
	cfg         Config
	container   *lifecycle.Container
	directories []directory.Directory

	server   *grpc.Server        // set by install
	listings []directory.Listing // that have been registered, and are not known to be withdrawn
}

func newDubbo(c *lifecycle.Container, src *config.Source, all directory.All) (*dubbo, error) {
	d := &dubbo{cfg: defaults(), container: c, directories: all.Directories}
	if len(d.directories) == 0 {
		return nil, errors.New("the dubbo module needs a registry; add nacos.Module() or zookeeper.Module()")
	}
	slices.SortFunc(d.directories, func(a, b directory.Directory) int { return strings.Compare(a.Name(), b.Name()) })
	return d, src.Decode(name, &d.cfg)
}

func (*dubbo) Name() string { return name }

type params struct {
	fx.In
	Dubbo  *dubbo
	Server *grpc.Server `optional:"true"`
}

func install(p params) {
	d := p.Dubbo
	if p.Server == nil || !d.cfg.Register {
		return
	}
	d.server = p.Server
	step := registry.Step(d, d.cfg.StopTimeout)
	step.Lag = lag
	step.Check = func([]lifecycle.Status) error {
		_, err := d.services()
		for _, in := range d.directories {
			_, nameErr := d.application(in)
			err = errors.Join(err, nameErr)
		}
		return err
	}
	d.container.Append(step)
}
