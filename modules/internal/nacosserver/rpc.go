package nacosserver

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
)

// request has the fields of every request that the server knows.
type request struct {
	RequestID                         string
	Namespace, GroupName, ServiceName string
	Type                              string
	Instance                          model.Instance
	Instances                         []model.Instance
	Cluster, Clusters                 string
	Subscribe, HealthyOnly            bool

	Tenant, Group, DataID, Content, CasMD5 string
	Listen                                 bool
	ConfigListenContexts                   []model.ConfigListenContext
}

type response struct {
	kind         string
	RequestID    string         `json:"requestId"`
	Success      bool           `json:"success"`
	ResultCode   int            `json:"resultCode"`
	ErrorCode    int            `json:"errorCode"`
	Message      string         `json:"message,omitempty"`
	ConnectionID string         `json:"connectionId,omitempty"`
	ServiceInfo  *model.Service `json:"serviceInfo,omitempty"`

	Content        string                `json:"content,omitempty"`
	MD5            string                `json:"md5,omitempty"`
	ChangedConfigs []model.ConfigContext `json:"changedConfigs,omitempty"`
}

func refusal(code int, message string) response {
	return response{kind: "ErrorResponse", ErrorCode: code, Message: message}
}

func encode(kind string, body any) (*pb.Payload, error) {
	data, err := json.Marshal(body)
	return &pb.Payload{Metadata: &pb.Metadata{Type: kind}, Body: &anypb.Any{Value: data}}, err
}

// connectionID ties a request to the stream on the same TCP connection.
func connectionID(ctx context.Context) string {
	p, _ := peer.FromContext(ctx)
	return p.Addr.String()
}

type rpcService struct{ *Server }

func (s rpcService) Request(ctx context.Context, in *pb.Payload) (*pb.Payload, error) {
	var req request
	if err := json.Unmarshal(in.GetBody().GetValue(), &req); err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "request body: %v", err)
	}
	res := s.serve(ctx, in.GetMetadata(), req)
	res.RequestID, res.Success, res.ResultCode = req.RequestID, true, http.StatusOK
	if res.ErrorCode != 0 {
		res.Success, res.ResultCode = false, http.StatusInternalServerError
	}
	return encode(res.kind, res)
}

func (s rpcService) serve(ctx context.Context, meta *pb.Metadata, req request) response {
	kind, id := meta.GetType(), connectionID(ctx)
	if s.opts.Intercept != nil {
		if err := s.opts.Intercept(ctx, kind); err != nil {
			return refusal(http.StatusInternalServerError, err.Error())
		}
	}
	c := s.registry.client(id)
	switch {
	case kind == "ServerCheckRequest":
		return response{kind: "ServerCheckResponse", ConnectionID: id}
	case c == nil:
		return refusal(constant.UN_REGISTER, "the connection is not registered")
	case kind == "HealthCheckRequest":
		return response{kind: "HealthCheckResponse"}
	}
	action := read
	switch kind {
	case constant.INSTANCE_REQUEST_NAME, constant.BATCH_INSTANCE_REQUEST_NAME, constant.CONFIG_PUBLISH_REQUEST_NAME, constant.CONFIG_REMOVE_REQUEST_NAME:
		action = write
	}
	if err := s.authorize(meta.GetHeaders()[constant.KEY_ACCESS_TOKEN], action); err != nil {
		return refusal(http.StatusForbidden, err.Error())
	}
	if strings.HasPrefix(kind, "Config") {
		return s.serveDocuments(c, kind, req)
	}
	return s.serveNaming(c, kind, req)
}

func (s rpcService) serveNaming(c *client, kind string, req request) response {
	key := newServiceKey(req.Namespace, req.GroupName, req.ServiceName)
	switch {
	case kind == constant.INSTANCE_REQUEST_NAME && req.Type == "registerInstance":
		return s.register(c, key, req.Instance)
	case kind == constant.INSTANCE_REQUEST_NAME && req.Type == "deregisterInstance":
		s.registry.deregister(c, key)
		return response{kind: "InstanceResponse"}
	case kind == constant.BATCH_INSTANCE_REQUEST_NAME:
		s.registry.register(c, key, req.Instances...)
		return response{kind: "BatchInstanceResponse"}
	case kind == constant.SERVICE_QUERY_REQUEST_NAME:
		return response{kind: "QueryServiceResponse", ServiceInfo: new(s.registry.query(key, req.Cluster, req.HealthyOnly))}
	case kind == constant.SUBSCRIBE_SERVICE_REQUEST_NAME:
		s.registry.subscribe(c, key, req.Clusters, req.Subscribe)
		return response{kind: "SubscribeServiceResponse", ServiceInfo: new(s.registry.query(key, req.Clusters, false))}
	}
	return refusal(http.StatusNotImplemented, "the embedded Nacos does not serve this "+kind)
}

func (s rpcService) register(c *client, key serviceKey, in model.Instance) response {
	const clientDisconnect = -401
	outcome := s.opts.FirstRegistration
	if c.hasRegistered.Swap(true) {
		outcome = Taken
	}
	switch outcome {
	case Refused:
		return refusal(clientDisconnect, "connection already disconnect, can't register ephemeral instance")
	case Taken:
		s.registry.register(c, key, in)
	}
	return response{kind: "InstanceResponse"}
}

// RequestBiStream lasts as long as the client's registrations, and carries
// the server's pushes.
func (s rpcService) RequestBiStream(stream pb.BiRequestStream_RequestBiStreamServer) error {
	setup, err := stream.Recv()
	if err != nil {
		return err
	}
	if setup.GetMetadata().GetType() != "ConnectionSetupRequest" {
		return status.Error(codes.FailedPrecondition, "the stream must begin with a ConnectionSetupRequest")
	}
	id := connectionID(stream.Context())
	c := s.registry.connect(id)
	defer s.registry.disconnect(id, c)

	ended := make(chan struct{})
	s.serving.Go(func() {
		defer close(ended)
		for { // only acknowledgements follow
			if _, err := stream.Recv(); err != nil {
				return
			}
		}
	})
	for n := 1; ; n++ {
		select {
		case <-ended:
			return nil
		case <-c.overrun:
			return status.Error(codes.ResourceExhausted, "the client does not read its pushes")
		case p := <-c.pushes:
			p.body["requestId"] = strconv.Itoa(n)
			payload, err := encode(p.kind, p.body)
			if err != nil {
				return err
			}
			if err := stream.Send(payload); err != nil {
				return err
			}
		}
	}
}
