// Package client calls another service by name, over HTTP or gRPC. It follows
// the app's registry, balances by weight, avoids an instance that is closing,
// and tries another one when that cannot make a call run twice.
//
// Its step stops after the servers, consumers and pools, so their work can call
// to the last. It then refuses new calls, and waits for those that are pending.
//
// To change what the settings do not cover, use [config.Adjust] on the
// [http.Transport], the [http.Client] or a []grpc.DialOption.
package client

import (
	"fmt"
	"net/http"
	"regexp"

	"go.uber.org/fx"
	"google.golang.org/grpc"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/need"
	"github.com/lastcall/lastcall/modules/internal/watchers"
	"github.com/lastcall/lastcall/modules/registry"
)

var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_-]*$`)

// Module provides an [*http.Client] for URLs that begin with http://NAME/, and
// a [*grpc.ClientConn], both tagged name:"NAME". Its section and its step are
// client.NAME.
func Module(name string) fx.Option {
	if !validName.MatchString(name) {
		return fx.Error(fmt.Errorf("client: %q cannot name a client; use letters, digits, '_' and '-', and give the service's name in its settings", name))
	}
	tag := `name:"` + name + `"`
	build := func(c *lifecycle.Container, src *config.Source, all registry.All, w watchers.In) (*client, error) {
		cl, err := newClient(name, src, all.Registries, w)
		if err != nil {
			return nil, err
		}
		c.Append(lifecycle.Hook{
			Name:        cl.key,
			Stage:       lifecycle.Client,
			Independent: true,
			OnStart:     cl.start,
			OnStop:      cl.stop,
			Force:       cl.force,
			Work:        cl.calls.Work,
		})
		return cl, nil
	}
	return fx.Module("client."+name,
		need.Lifecycle("client"),
		fx.Provide(fx.Private, build),
		fx.Provide(
			fx.Annotate(func(c *client) *http.Client { return c.http }, fx.ResultTags(tag)),
			fx.Annotate(func(c *client) (*grpc.ClientConn, error) { return c.dial() }, fx.ResultTags(tag)),
		),
		fx.Invoke(func(*client) {}),
	)
}
