package naming

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	// healthInterval is the SDK's. Nacos probes a connection that is silent for 20 s.
	healthInterval = 5 * time.Second
	// maxAnswer is the SDK's too: gRPC's default is too small for a large service.
	maxAnswer = 10 << 20
)

// A Conn is one connection to one server. Nacos drops what was registered on
// it when it closes. Its methods may be called at the same time.
type Conn struct {
	cluster *Cluster
	server  Server
	tcp     net.Conn
	grpc    *grpc.ClientConn
	token   atomic.Pointer[string]
	pushed  chan struct{}

	usable  context.Context // ends, with the reason, once the connection should be replaced
	retire  context.CancelCauseFunc
	running sync.WaitGroup
}

func dial(ctx context.Context, cluster *Cluster, server Server) (*Conn, error) {
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", server.GRPC)
	if err != nil {
		return nil, err
	}
	creds := insecure.NewCredentials()
	if cluster.TLS != nil {
		creds = credentials.NewTLS(cluster.TLS)
	}
	var used atomic.Bool
	c := &Conn{cluster: cluster, server: server, tcp: tcp, pushed: make(chan struct{}, 1)}
	c.grpc, err = grpc.NewClient("passthrough:///"+server.GRPC,
		grpc.WithTransportCredentials(creds),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswer)),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, errors.New("the connection was lost")
			}
			return tcp, nil
		}))
	if err != nil {
		tcp.Close()
		return nil, err
	}
	c.usable, c.retire = context.WithCancelCause(context.Background())
	if err := c.handshake(ctx); err != nil {
		c.Close()
		return nil, err
	}
	c.running.Go(func() { c.retire(c.watchHealth()) })
	return c, nil
}

// handshake opens the stream that the server knows the connection by.
func (c *Conn) handshake(ctx context.Context) error {
	if err := c.sendWhenReady(ctx, rpc_request.NewServerCheckRequest()); err != nil {
		return err
	}
	// The stream lasts until Close, so ctx can end its opening only this way.
	defer context.AfterFunc(ctx, func() { c.tcp.Close() })()
	stream, err := pb.NewBiRequestStreamClient(c.grpc).RequestBiStream(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	setup := rpc_request.NewConnectionSetupRequest()
	setup.ClientVersion = constant.CLIENT_VERSION
	setup.Labels = map[string]string{
		constant.LABEL_SOURCE: constant.LABEL_SOURCE_SDK,
		constant.LABEL_MODULE: constant.LABEL_MODULE_NAMING,
	}
	if c.cluster.ForSettings {
		setup.Labels[constant.LABEL_MODULE] = constant.LABEL_MODULE_CONFIG
	}
	if err := stream.Send(c.payload(setup.GetRequestType(), setup.GetBody(setup))); err != nil {
		return err
	}
	c.running.Go(func() { c.retire(c.answer(stream)) })
	// The setup has no reply; a health check succeeds once it has taken effect.
	return c.sendWhenReady(ctx, rpc_request.NewHealthCheckRequest())
}

// sendWhenReady repeats req while the answer is "not yet".
func (c *Conn) sendWhenReady(ctx context.Context, req rpc_request.IRequest) error {
	for delay := time.Millisecond; ; delay = min(2*delay, 500*time.Millisecond) {
		_, err := c.send(ctx, req)
		if !errors.Is(err, errNotReady) || !Sleep(ctx, delay) {
			return err
		}
	}
}

// answer serves the server's requests until the stream ends.
func (c *Conn) answer(stream pb.BiRequestStream_RequestBiStreamClient) error {
	for {
		in, err := stream.Recv()
		if err != nil {
			return fmt.Errorf("the connection was lost: %w", err)
		}
		var kind string
		switch in.GetMetadata().GetType() {
		case "ClientDetectionRequest":
			kind = "ClientDetectionResponse"
		case "NotifySubscriberRequest", "ConfigChangeNotifyRequest":
			kind = strings.TrimSuffix(in.GetMetadata().GetType(), "Request") + "Response"
			select {
			case c.pushed <- struct{}{}:
			default:
			}
		case "ConnectResetRequest":
			// It may name a server. Only those in the settings get the password.
			kind = "ConnectResetResponse"
			c.retire(errors.New("the server asked for a new connection"))
		default:
			continue
		}
		var req rpc_request.Request
		if err := json.Unmarshal(in.GetBody().GetValue(), &req); err != nil {
			return fmt.Errorf("read %s: %w", in.GetMetadata().GetType(), err)
		}
		// A failure to send also ends the stream, and Recv has the reason.
		_ = stream.Send(c.payload(kind, acknowledgement(req.RequestId)))
	}
}

func (c *Conn) watchHealth() error {
	for Sleep(c.usable, healthInterval) {
		ctx, cancel := context.WithTimeout(c.usable, c.cluster.Timeout)
		_, err := c.send(ctx, rpc_request.NewHealthCheckRequest())
		cancel()
		if err != nil {
			return fmt.Errorf("health check: %w", err)
		}
	}
	return nil
}

// Addr is the server's address, as in the settings.
func (c *Conn) Addr() string { return c.server.HTTP }

// LocalIP is this host's address on the route to the server.
func (c *Conn) LocalIP() netip.Addr {
	return c.tcp.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
}

// Pushed gets a token when a service that was subscribed to, or a document that is listened to, has changed.
func (c *Conn) Pushed() <-chan struct{} { return c.pushed }

// Retired closes once the connection should be replaced. What was registered
// on it may last until Close, so the replacement can be made first.
func (c *Conn) Retired() <-chan struct{} { return c.usable.Done() }

// Err is nil until Retired closes, and then the reason.
func (c *Conn) Err() error { return context.Cause(c.usable) }

// Close ends the connection without waiting for the server. It may be called
// more than once.
func (c *Conn) Close() {
	c.retire(net.ErrClosed)
	c.tcp.Close() // first, because gRPC would wait to say goodbye to a frozen server
	c.grpc.Close()
	c.running.Wait()
}
