// Package nacosserver is a small Nacos server for development and tests. It
// keeps ephemeral instances and documents of settings in memory and listens on loopback only.
// Where servers differ, it is as strict as Alibaba's.
package nacosserver

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
)

// Options make the server demand what a production one does. The zero value
// demands nothing.
type Options struct {
	// Username and Password, when set, are needed for every naming request.
	Username, Password string
	// Permissions, when set, are all that the user has: "r", "w" or "rw".
	Permissions string
	// API, when set, is the only version of the HTTP API that is served.
	API API
	// ContextPath, when set, replaces /nacos in the HTTP API.
	ContextPath string
	// FirstRegistration is what becomes of each connection's first registration.
	FirstRegistration Outcome
	// Documents are there from the start.
	Documents []Document
	// TLS, when set, is served on both ports.
	TLS *tls.Config
	// Intercept runs before each gRPC request is served, with its type name.
	// It may block until ctx ends. Its error is sent in place of the answer.
	Intercept func(ctx context.Context, request string) error
}

// An Outcome is what becomes of a registration. On Alibaba's server a new
// connection passes a health check just before it can register.
type Outcome int

const (
	// Taken is a registration that came late enough.
	Taken Outcome = iota
	// Refused is answered with the code -401, as from Nacos 2.3.2 on.
	Refused
	// Dropped is answered with success, as before Nacos 2.3.2.
	Dropped
)

// Server is a running naming server.
type Server struct {
	opts     Options
	addr     string
	registry *registry
	grpc     *grpc.Server
	http     *http.Server
	serving  sync.WaitGroup

	mu    sync.Mutex
	token string // the access token that a login gives out
}

// Start serves on a free pair of loopback ports.
func Start(opts Options) (*Server, error) {
	httpLn, grpcLn, err := listenPair()
	if err != nil {
		return nil, err
	}
	s := &Server{opts: opts, addr: httpLn.Addr().String(), registry: newRegistry(), token: rand.Text()}
	for _, d := range opts.Documents {
		s.registry.publish(documentKey{d.Namespace, d.Group, d.DataID}, d.Text)
	}

	grpcOpts := []grpc.ServerOption{
		grpc.WaitForHandlers(true),
		// Stop waits for connections that are still in their handshake.
		grpc.ConnectionTimeout(5 * time.Second),
		// The SDK pings more often than gRPC allows by default.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
	if opts.TLS != nil {
		grpcOpts = append(grpcOpts, grpc.Creds(credentials.NewTLS(opts.TLS)))
		httpLn = tls.NewListener(httpLn, opts.TLS)
	}
	s.grpc = grpc.NewServer(grpcOpts...)
	pb.RegisterRequestServer(s.grpc, rpcService{s})
	pb.RegisterBiRequestStreamServer(s.grpc, rpcService{s})
	s.http = &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	// Both return only when Close ends them.
	s.serving.Go(func() { _ = s.grpc.Serve(grpcLn) })
	s.serving.Go(func() { _ = s.http.Serve(httpLn) })
	return s, nil
}

// listenPair finds two free ports as far apart as Nacos clients expect.
func listenPair() (httpLn, grpcLn net.Listener, err error) {
	for range 100 {
		if httpLn, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			break
		}
		port := httpLn.Addr().(*net.TCPAddr).Port + constant.RpcPortOffset
		if grpcLn, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			return httpLn, grpcLn, nil
		}
		httpLn.Close()
	}
	return nil, nil, fmt.Errorf("find two free ports %d apart: %w", constant.RpcPortOffset, err)
}

// Addr is the address to give a client. gRPC is on its port + 1000.
func (s *Server) Addr() string { return s.addr }

// ResetConnections asks every client to reconnect, as a Nacos cluster does
// when it rebalances.
func (s *Server) ResetConnections() { s.registry.broadcast("ConnectResetRequest") }

// Close drops every connection and waits for the server to end.
func (s *Server) Close() error {
	s.grpc.Stop()
	err := s.http.Close()
	s.serving.Wait()
	s.registry.cancelPushes()
	return err
}
