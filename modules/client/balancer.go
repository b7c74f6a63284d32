package client

import (
	"sync"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/modules/internal/wire"
)

const balancerName = "lastcall"

func init() { balancer.Register(base.NewBalancerBuilder(balancerName, picker{}, base.Config{})) }

type callKey struct{}

// A call is what the interceptors and the picker know of one gRPC call.
type call struct {
	roster *roster

	mu     sync.Mutex // guards the rest
	tried  []*instance
	picked *instance // in this attempt; gRPC picks again for a call that it knows was not run
}

// endAttempt returns an entry for each attempt so far, nil if it found no connection.
func (c *call) endAttempt() (tried []*instance) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tried, c.picked = append(c.tried, c.picked), nil
	return c.tried
}

// A picker has the connections that are ready, by address.
type picker map[string]balancer.SubConn

func (picker) Build(info base.PickerBuildInfo) balancer.Picker {
	p := picker{}
	for conn, about := range info.ReadySCs {
		p[about.Address.Addr] = conn
	}
	return p
}

func (p picker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	c, ok := info.Ctx.Value(callKey{}).(*call)
	if !ok {
		return balancer.PickResult{}, status.Error(codes.Internal, "the lastcall balancer serves only the client module")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	in := c.roster.pick(c.tried, func(in *instance) bool { return p[in.GRPCAddr] != nil })
	if in == nil {
		return balancer.PickResult{}, balancer.ErrNoSubConnAvailable
	}
	c.picked = in
	headers := metadata.Pairs(wire.FailsOver, in.GRPCAddr)
	if in.DubboVersion != "" {
		headers.Set("tri-service-version", in.DubboVersion)
	}
	if in.DubboGroup != "" {
		headers.Set("tri-service-group", in.DubboGroup)
	}
	return balancer.PickResult{SubConn: p[in.GRPCAddr], Metadata: headers, Done: func(done balancer.DoneInfo) {
		if len(done.Trailer.Get(wire.Closing)) > 0 || isUnexported(done.Err) {
			in.avoid()
		}
	}}, nil
}
