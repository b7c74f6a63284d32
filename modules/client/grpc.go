package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/lastcall/lastcall/modules/internal/directory"
	"github.com/lastcall/lastcall/modules/internal/wire"
)

// rpc is the gRPC side of a client.
type rpc struct {
	conn     *grpc.ClientConn
	resolver *manual.Resolver
	tls      atomic.Pointer[tls.Config]
}

// dial does no I/O: the connection has no address until the start.
func (c *client) dial() (_ *grpc.ClientConn, err error) {
	r := &rpc{resolver: manual.NewBuilderWithScheme("lastcall")}
	creds, authority := insecure.NewCredentials(), c.name
	if c.secure() {
		creds, authority = lateTLS{credentials.NewTLS(nil), &r.tls}, cmp.Or(c.cfg.TLS.ServerName, c.cfg.Service)
	}
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = 100*time.Millisecond, avoidTime
	r.conn, err = grpc.NewClient("lastcall:///"+c.name, slices.Concat([]grpc.DialOption{
		grpc.WithResolvers(r.resolver),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"` + balancerName + `":{}}]}`),
		grpc.WithTransportCredentials(creds),
		grpc.WithAuthority(authority),
		grpc.WithNoProxy(),
		grpc.WithIdleTimeout(0),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: c.cfg.ConnectTimeout}),
	}, c.watching, c.dialOptions, []grpc.DialOption{ // last, so that the app's interceptors see one call and not each attempt
		grpc.WithChainUnaryInterceptor(c.unary),
		grpc.WithChainStreamInterceptor(c.stream),
	})...)
	c.rpc = r
	return r.conn, err
}

func (r *rpc) update(instances []*instance) {
	var state resolver.State
	for _, in := range instances {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: in.GRPCAddr})
	}
	r.resolver.UpdateState(state)
}

// lateTLS takes its configuration from files that are read at the start.
type lateTLS struct {
	credentials.TransportCredentials
	config *atomic.Pointer[tls.Config]
}

func (l lateTLS) Clone() credentials.TransportCredentials { return l }

func (l lateTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(l.config.Load()).ClientHandshake(ctx, authority, conn)
}

// enter admits a call, and gives its context what the picker needs.
func (c *client) enter(ctx context.Context) (context.Context, *call, error) {
	if !c.calls.Enter() {
		return nil, nil, c.refuse(ErrClosed)
	}
	if len(c.roster.instances()) == 0 {
		c.calls.Leave()
		return nil, nil, c.refuse(ErrNoInstance)
	}
	state := &call{roster: &c.roster}
	return context.WithValue(ctx, callKey{}, state), state, nil
}

func (c *client) unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	ctx, state, err := c.enter(ctx)
	if err != nil {
		return err
	}
	defer c.calls.Leave()
	for {
		// The picker cannot tell whether the call was sent: an app's own service config replaces it.
		var reached peer.Peer
		var trailer metadata.MD
		err := invoke(ctx, method, req, reply, cc, append(slices.Clip(opts), grpc.Peer(&reached), grpc.Trailer(&trailer))...)
		refused := c.cfg.Registry == directory.Step && isUnexported(err)
		if status.Code(err) != codes.Unavailable && !refused {
			return err
		}
		mayHaveRun := reached.Addr != nil && len(trailer.Get(wire.SafeToResend)) == 0 && !refused
		tried := state.endAttempt()
		if mayHaveRun && !c.repeatable(method) || !c.again(ctx, tried) {
			return err
		}
	}
}

// isUnexported reports whether a call was refused by a Dubbo provider that is stopping, and so has not run.
func isUnexported(err error) bool {
	return status.Code(err) == codes.Unimplemented && strings.HasPrefix(status.Convert(err).Message(), wire.Unexported)
}

func (c *client) stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx, _, err := c.enter(ctx)
	if err != nil {
		return nil, err
	}
	leave := sync.OnceFunc(c.calls.Leave)
	stream, err := open(ctx, desc, cc, method, append(slices.Clip(opts), grpc.OnFinish(func(error) { leave() }))...)
	if err != nil {
		leave()
	}
	return stream, err
}

// repeatable reports whether the settings or the method's own options call it idempotent.
func (c *client) repeatable(method string) bool {
	bare := strings.TrimPrefix(method, "/")
	if slices.Contains(c.cfg.IdempotentMethods, method) || slices.Contains(c.cfg.IdempotentMethods, bare) {
		return true
	}
	desc, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(bare, "/", ".")))
	if err != nil {
		return false
	}
	options, _ := desc.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}
