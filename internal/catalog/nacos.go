package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_response"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/anypb"
)

// nacosNamespace is where Java callers look by default.
const nacosNamespace = constant.DEFAULT_NAMESPACE_ID

var nacos = &Registry{
	Isolate: func(own string) map[string]string {
		return map[string]string{"namespace": nacosNamespace, "group": own}
	},
	Open: func(addrs, own, service string) Lister {
		first, _, _ := strings.Cut(addrs, ",")
		return &nacosReader{addr: strings.TrimSpace(first), group: own, service: service}
	},
}

// A nacosReader lists a service's instances over gRPC, which is the same in Nacos 2
// and 3 and has no context path. It connects at the first look, and after a failed one.
type nacosReader struct {
	addr           string // of the HTTP port
	group, service string

	mu   sync.Mutex
	conn *grpc.ClientConn // nil until connected
}

func (n *nacosReader) List(ctx context.Context) (map[string]bool, error) {
	listed, err := n.instances(ctx)
	if err != nil {
		n.Close()
	}
	return listed, err
}

func (n *nacosReader) instances(ctx context.Context) (map[string]bool, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if n.conn == nil {
		if err := n.connect(ctx); err != nil {
			return nil, err
		}
	}
	answer, err := n.ask(ctx, rpc_request.NewServiceQueryRequest(nacosNamespace, n.service, n.group, "", true, 0))
	addrs := map[string]bool{}
	for _, host := range answer.ServiceInfo.Hosts {
		addrs[net.JoinHostPort(host.Ip, strconv.FormatUint(host.Port, 10))] = true
	}
	return addrs, err
}

// connect opens the stream that Nacos knows a connection by. Nothing is read
// from it: Nacos probes only a connection that sends no requests.
func (n *nacosReader) connect(ctx context.Context) error {
	host, text, err := net.SplitHostPort(n.addr)
	if err != nil {
		return err
	}
	port, err := strconv.Atoi(text)
	if err != nil {
		return err
	}
	target := net.JoinHostPort(host, strconv.Itoa(port+constant.RpcPortOffset))
	n.conn, err = grpc.NewClient("passthrough:///"+target, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	if _, err := n.ask(ctx, rpc_request.NewServerCheckRequest()); err != nil {
		return err
	}
	stream, err := pb.NewBiRequestStreamClient(n.conn).RequestBiStream(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	setup := rpc_request.NewConnectionSetupRequest()
	setup.ClientVersion = constant.CLIENT_VERSION
	setup.Labels = map[string]string{constant.LABEL_SOURCE: constant.LABEL_SOURCE_SDK, constant.LABEL_MODULE: constant.LABEL_MODULE_NAMING}
	return stream.Send(nacosPayload(setup))
}

// ask repeats req until the connection's setup, which has no reply, has taken effect.
func (n *nacosReader) ask(ctx context.Context, req rpc_request.IRequest) (answer rpc_response.QueryServiceResponse, err error) {
	for {
		out, err := pb.NewRequestClient(n.conn).Request(ctx, nacosPayload(req))
		if err != nil {
			return answer, err
		}
		answer.Response = &rpc_response.Response{}
		if err := json.Unmarshal(out.GetBody().GetValue(), &answer); err != nil {
			return answer, err
		}
		if answer.ResultCode == http.StatusOK {
			return answer, nil
		}
		if answer.ErrorCode != constant.UN_REGISTER {
			return answer, fmt.Errorf("it answered with code %d: %s", answer.ErrorCode, answer.Message)
		}
		time.Sleep(10 * time.Millisecond) // the next request fails if ctx has ended
	}
}

func nacosPayload(req rpc_request.IRequest) *pb.Payload {
	return &pb.Payload{Metadata: &pb.Metadata{Type: req.GetRequestType()}, Body: &anypb.Any{Value: []byte(req.GetBody(req))}}
}

func (n *nacosReader) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.conn != nil {
		n.conn.Close()
		n.conn = nil
	}
}
