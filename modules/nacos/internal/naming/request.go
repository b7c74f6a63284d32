package naming

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_response"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
)

// errNotReady means that the server is starting, or does not know the connection.
var errNotReady = errors.New("the server is not ready")

// errNoClient means that the naming service does not know the connection. A new
// one passes a health check just before it does.
var errNoClient = errors.New("the server does not know the connection")

const codeNoClient = -401

// A Service is the full name of a service.
type Service struct{ Namespace, Group, Name string }

// Register lists an ephemeral instance for as long as the connection lasts.
func (c *Conn) Register(ctx context.Context, s Service, in model.Instance) error {
	_, err := c.call(ctx, "write", s, rpc_request.NewInstanceRequest(s.Namespace, s.Name, s.Group, "registerInstance", in))
	return err
}

// Deregister removes an instance that was registered on this connection.
func (c *Conn) Deregister(ctx context.Context, s Service, in model.Instance) error {
	_, err := c.call(ctx, "write", s, rpc_request.NewInstanceRequest(s.Namespace, s.Name, s.Group, "deregisterInstance", in))
	return err
}

// Instances lists what callers would find, in every cluster.
func (c *Conn) Instances(ctx context.Context, s Service) ([]model.Instance, error) {
	res, err := c.call(ctx, "read", s, rpc_request.NewServiceQueryRequest(s.Namespace, s.Name, s.Group, "", false, 0))
	return res.ServiceInfo.Hosts, err
}

// Subscribe asks for pushes about a service, for as long as the connection lasts.
func (c *Conn) Subscribe(ctx context.Context, s Service) error {
	_, err := c.call(ctx, "read", s, rpc_request.NewSubscribeServiceRequest(s.Namespace, s.Name, s.Group, "", true))
	return err
}

// call sends a request that needs the permission, "read" or "write", and the
// access token, which may have expired.
func (c *Conn) call(ctx context.Context, permission string, s Service, req rpc_request.IRequest) (response, error) {
	res, err := c.sendWhenKnown(ctx, req)
	if !errors.Is(err, errDenied) {
		return res, err
	}
	if c.cluster.Username == "" {
		return res, fmt.Errorf("%w; set nacos.username and nacos.password", err)
	}
	if err := c.login(ctx); err != nil {
		return res, err
	}
	res, err = c.sendWhenKnown(ctx, req)
	if errors.Is(err, errDenied) {
		err = fmt.Errorf("%w; give the user %q the %s permission on the namespace %q (registering needs read and write)",
			err, c.cluster.Username, permission, cmp.Or(s.Namespace, constant.DEFAULT_NAMESPACE_ID))
	}
	return res, err
}

// sendWhenKnown repeats req for up to a second while the answer is errNoClient.
// After that, the connection is not new but has been dropped.
func (c *Conn) sendWhenKnown(ctx context.Context, req rpc_request.IRequest) (response, error) {
	for delay := time.Millisecond; ; delay *= 2 {
		res, err := c.send(ctx, req)
		if !errors.Is(err, errNoClient) || delay > time.Second || !Sleep(ctx, delay) {
			return res, err
		}
	}
}

// response has the fields of every answer that a Conn reads.
type response struct {
	rpc_response.Response
	ServiceInfo      model.Service     `json:"serviceInfo"`
	Content          string            `json:"content"`
	MD5              string            `json:"md5"`
	EncryptedDataKey string            `json:"encryptedDataKey"`
	ChangedConfigs   []json.RawMessage `json:"changedConfigs"`
}

func (c *Conn) send(ctx context.Context, req rpc_request.IRequest) (res response, err error) {
	in, token := c.payload(req.GetRequestType(), req.GetBody(req)), c.token.Load()
	if token != nil {
		in.Metadata.Headers = map[string]string{constant.KEY_ACCESS_TOKEN: *token}
	}
	out, err := pb.NewRequestClient(c.grpc).Request(ctx, in)
	if err != nil {
		if ctx.Err() != nil {
			return res, fmt.Errorf("no answer: %w", ctx.Err())
		}
		return res, errors.New(status.Convert(err).Message())
	}
	if err := json.Unmarshal(out.GetBody().GetValue(), &res); err != nil {
		return res, fmt.Errorf("read the answer to %s: %w", req.GetRequestType(), err)
	}
	if token != nil {
		res.Message = strings.ReplaceAll(res.Message, *token, "[redacted]")
	}
	switch {
	case res.ResultCode == http.StatusOK: // r-nacos leaves Success out
		return res, nil
	case res.ErrorCode == http.StatusUnauthorized || res.ErrorCode == http.StatusForbidden:
		return res, fmt.Errorf("%w: %s", errDenied, res.Message)
	case res.ErrorCode == codeNoClient:
		return res, fmt.Errorf("%w: %s", errNoClient, res.Message)
	case res.ErrorCode == codeNoDocument && req.GetRequestType() == constant.CONFIG_QUERY_REQUEST_NAME:
		return res, errNoDocument
	case res.ErrorCode/100 == 3:
		return res, fmt.Errorf("%w: %s", errNotReady, res.Message)
	}
	return res, fmt.Errorf("refused with code %d: %s", res.ErrorCode, res.Message)
}

func (c *Conn) payload(kind, body string) *pb.Payload {
	return &pb.Payload{
		Metadata: &pb.Metadata{Type: kind, ClientIp: c.LocalIP().String()},
		Body:     &anypb.Any{Value: []byte(body)},
	}
}

func acknowledgement(requestID string) string {
	return (&rpc_response.Response{ResultCode: http.StatusOK, Success: true, RequestId: requestID}).GetBody()
}
