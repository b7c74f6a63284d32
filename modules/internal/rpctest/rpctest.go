// Package rpctest is a gRPC service whose handlers a test supplies.
package rpctest

import (
	"context"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
)

// Method is the unary method's full name.
const Method = "grpc.testing.TestService/UnaryCall"

// A Handler answers a unary call. On a stream it runs after the first message is sent.
type Handler func(ctx context.Context, text string) (string, error)

// Serve registers h on the app's server.
func Serve(h Handler) fx.Option {
	return fx.Invoke(func(s *grpc.Server) { pb.RegisterTestServiceServer(s, service{handle: h}) })
}

type service struct {
	pb.UnimplementedTestServiceServer
	handle Handler
}

func (s service) UnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	text, err := s.handle(ctx, string(req.GetPayload().GetBody()))
	return &pb.SimpleResponse{Payload: &pb.Payload{Body: []byte(text)}}, err
}

func (s service) StreamingOutputCall(_ *pb.StreamingOutputCallRequest, stream pb.TestService_StreamingOutputCallServer) error {
	if err := stream.Send(new(pb.StreamingOutputCallResponse)); err != nil {
		return err
	}
	_, err := s.handle(stream.Context(), "stream")
	return err
}

// Call makes a unary call.
func Call(ctx context.Context, conn *grpc.ClientConn, text string, opts ...grpc.CallOption) (string, error) {
	reply, err := pb.NewTestServiceClient(conn).UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: []byte(text)}}, opts...)
	return string(reply.GetPayload().GetBody()), err
}

// Open returns once a stream's first message has come. end waits for the
// stream's end, and returns io.EOF if that was clean.
func Open(ctx context.Context, conn *grpc.ClientConn) (end func() error, err error) {
	stream, err := pb.NewTestServiceClient(conn).StreamingOutputCall(ctx, new(pb.StreamingOutputCallRequest))
	if err != nil {
		return nil, err
	}
	next := func() error {
		_, err := stream.Recv()
		return err
	}
	return next, next()
}
