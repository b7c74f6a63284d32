package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// grpcCalls is the protocol for gRPC, with one connection to each replica.
type grpcCalls struct {
	calls   []Call
	methods []protoreflect.MethodDescriptor // by call
	agent   string

	mu    sync.Mutex
	conns map[*replica]*grpc.ClientConn
}

func (c Call) numbered() bool { return numbered(c.Metadata, c.Body) }

// newGRPCCalls learns the messages' types from a replica.
func newGRPCCalls(ctx context.Context, load GRPCLoad, r *replica) (*grpcCalls, error) {
	ctx, cancel := context.WithTimeout(ctx, load.Timeout)
	defer cancel()
	g := &grpcCalls{calls: load.Calls, conns: map[*replica]*grpc.ClientConn{}}
	defer g.close()
	for i, c := range load.Calls {
		method, err := g.describe(ctx, r, c.Method)
		if err == nil {
			g.methods = append(g.methods, method)
			_, err = g.request(i, "100000000000000")
		}
		if err != nil {
			return nil, fmt.Errorf("grpc.calls, item %d, in the drill file: %w", i+1, err)
		}
	}
	return g, nil
}

// as returns the same calls for one caller.
func (g *grpcCalls) as(agent string) protocol {
	return &grpcCalls{calls: g.calls, methods: g.methods, agent: agent, conns: map[*replica]*grpc.ClientConn{}}
}

func (g *grpcCalls) describe(ctx context.Context, r *replica, name string) (protoreflect.MethodDescriptor, error) {
	conn, err := g.conn(r)
	if err != nil {
		return nil, err
	}
	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(ctx)
	if err != nil {
		return nil, err
	}
	symbol := strings.ReplaceAll(strings.TrimPrefix(name, "/"), "/", ".")
	_ = stream.Send(&reflection.ServerReflectionRequest{ // Recv has the reason for a failure
		MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: symbol},
	})
	answer, err := stream.Recv()
	if err != nil {
		return nil, fmt.Errorf("ask the server's reflection service: %w", err)
	}
	var set descriptorpb.FileDescriptorSet
	for _, data := range answer.GetFileDescriptorResponse().GetFileDescriptorProto() {
		file := new(descriptorpb.FileDescriptorProto)
		set.File, err = append(set.File, file), errors.Join(err, proto.Unmarshal(data, file))
	}
	files, linkErr := protodesc.NewFiles(&set)
	if err := cmp.Or(err, linkErr); err != nil {
		return nil, err
	}
	found, _ := files.FindDescriptorByName(protoreflect.FullName(symbol))
	method, ok := found.(protoreflect.MethodDescriptor)
	if !ok || method.IsStreamingClient() || method.IsStreamingServer() {
		return nil, fmt.Errorf("the server has no unary method %s", name)
	}
	return method, nil
}

func (g *grpcCalls) request(i int, id id) (proto.Message, error) {
	req := dynamicpb.NewMessage(g.methods[i].Input())
	if err := protojson.Unmarshal([]byte(id.fill(cmp.Or(g.calls[i].Body, "{}"))), req); err != nil {
		return nil, fmt.Errorf("body is no %s: %w", g.methods[i].Input().FullName(), err)
	}
	return req, nil
}

func (g *grpcCalls) call(ctx context.Context, r *replica, n int, id id) (bool, error) {
	i := n % len(g.calls)
	req, err := g.request(i, id)
	if err != nil {
		return false, err
	}
	conn, err := g.conn(r)
	if err != nil {
		return false, err
	}
	for name, value := range g.calls[i].Metadata {
		ctx = metadata.AppendToOutgoingContext(ctx, name, id.fill(value))
	}
	err = conn.Invoke(ctx, "/"+strings.TrimPrefix(g.calls[i].Method, "/"), req, dynamicpb.NewMessage(g.methods[i].Output()))
	if code := status.Code(err); code != codes.OK && code != codes.DeadlineExceeded {
		err = rejection{kind: "status " + code.String(), detail: g.calls[i].Method + ": " + err.Error()}
	}
	options, _ := g.methods[i].Options().(*descriptorpb.MethodOptions)
	return g.calls[i].numbered() && options.GetIdempotencyLevel() != descriptorpb.MethodOptions_NO_SIDE_EFFECTS, err
}

func (g *grpcCalls) conn(r *replica) (*grpc.ClientConn, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.conns[r] == nil {
		conn, err := grpc.NewClient("passthrough:///"+r.grpcAddr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDisableRetry(), grpc.WithNoProxy(), grpc.WithUserAgent(g.agent))
		if err != nil {
			return nil, err
		}
		g.conns[r] = conn
	}
	return g.conns[r], nil
}

func (g *grpcCalls) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, conn := range g.conns {
		conn.Close()
	}
	clear(g.conns)
}
