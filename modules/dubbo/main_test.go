package dubbo_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"

	"go.uber.org/fx"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/dubbo"
	"github.com/lastcall/lastcall/modules/grpcserver"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/nacos"
	"github.com/lastcall/lastcall/modules/zookeeper"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

// stockProto is test/servers/realserver/stock.proto, as protoc would describe it.
const stockProto = `name: "stock.proto" package: "shop.v1" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
	options {java_package: "com.example.shop"}
	service {name: "Stock"
		method {name: "Count" input_type: ".google.protobuf.StringValue" output_type: ".google.protobuf.StringValue" options {idempotency_level: NO_SIDE_EFFECTS}}
		method {name: "Take" input_type: ".google.protobuf.StringValue" output_type: ".google.protobuf.StringValue"}}`

const javaInterface = "com.example.shop.Stock"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func init() {
	var file descriptorpb.FileDescriptorProto
	must(0, prototext.Unmarshal([]byte(stockProto), &file))
	must(0, protoregistry.GlobalFiles.RegisterFile(must(protodesc.NewFile(&file, protoregistry.GlobalFiles))))
}

// serveStock answers each call with a name.
func serveStock(name string) fx.Option {
	handle := func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		if err := decode(new(wrapperspb.StringValue)); err != nil {
			return nil, err
		}
		return intercept(ctx, nil, &grpc.UnaryServerInfo{FullMethod: "/shop.v1.Stock/Take"}, func(context.Context, any) (any, error) { return wrapperspb.String(name), nil })
	}
	return fx.Invoke(func(s *grpc.Server) {
		s.RegisterService(&grpc.ServiceDesc{ServiceName: "shop.v1.Stock", Methods: []grpc.MethodDesc{{MethodName: "Count", Handler: handle}, {MethodName: "Take", Handler: handle}}}, nil)
	})
}

var registries = map[string]fx.Option{"nacos": nacos.Module(), "zookeeper": zookeeper.Module()}

func TestMain(m *testing.M) {
	if name := os.Getenv("TEST_REPLICA"); name != "" {
		fx.New(fx.NopLogger, lifecycle.Module(), httpserver.Module(), grpcserver.Module(), registries[os.Getenv("TEST_REGISTRY")], dubbo.Module(), serveStock(name)).Run()
		return
	}
	if !realserver.Dubbo.Enabled() || !slices.ContainsFunc(must(net.Interfaces()), func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		m.Run()
		return
	}
	// Dubbo listens on every interface, and refuses to announce loopback if there is any other.
	cmd := exec.Command("unshare", append([]string{"--map-root-user", "--net", "--kill-child", "sh", "-c", `PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"`, "sh"}, os.Args...)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdout, os.Stderr, append(os.Environ(), "DEVSTACK_NACOS=", "DEVSTACK_ZOOKEEPER=")
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
