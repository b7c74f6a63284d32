package grpcserver

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/lifecycle"
)

// watchPace is how soon a watch sees a withdrawal by hand. It sees a stop at once.
const watchPace = 100 * time.Millisecond

// health reports readiness, for the whole server and for each of its services.
type health struct {
	pb.UnimplementedHealthServer
	container *lifecycle.Container
	services  map[string]grpc.ServiceInfo
}

func (h *health) of(service string) *pb.HealthCheckResponse {
	switch _, known := h.services[service]; {
	case service != "" && !known:
		return &pb.HealthCheckResponse{Status: pb.HealthCheckResponse_SERVICE_UNKNOWN}
	case h.container.State() != lifecycle.StateRunning || h.container.Withdrawn():
		return &pb.HealthCheckResponse{Status: pb.HealthCheckResponse_NOT_SERVING}
	}
	return &pb.HealthCheckResponse{Status: pb.HealthCheckResponse_SERVING}
}

func (h *health) Check(_ context.Context, req *pb.HealthCheckRequest) (*pb.HealthCheckResponse, error) {
	now := h.of(req.GetService())
	if now.GetStatus() == pb.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, status.Error(codes.NotFound, "unknown service")
	}
	return now, nil
}

func (h *health) List(context.Context, *pb.HealthListRequest) (*pb.HealthListResponse, error) {
	all := map[string]*pb.HealthCheckResponse{"": h.of("")}
	for service := range h.services {
		all[service] = h.of(service)
	}
	return &pb.HealthListResponse{Statuses: all}, nil
}

func (h *health) Watch(req *pb.HealthCheckRequest, stream pb.Health_WatchServer) error {
	var last pb.HealthCheckResponse_ServingStatus
	for stopping, over := h.container.Stopping(), false; ; {
		if now := h.of(req.GetService()); now.GetStatus() != last {
			if err := stream.Send(now); err != nil {
				return err
			}
			last = now.GetStatus()
		}
		if over {
			return errStopping
		}
		select {
		case <-stream.Context().Done():
			over = true
		case <-stopping:
			stopping = nil
		case <-time.After(watchPace):
		}
	}
}
