package realserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
)

const (
	nacosVersion = "0.8.8"
	nacosDir     = "rnacos-" + nacosVersion

	nacosGRPCOffset = 1000
)

// fetchNacos builds without optimisation, which takes a fraction of the time.
func fetchNacos(ctx context.Context, out io.Writer, dir string) error {
	if program("cargo") == "" {
		return errors.New("r-nacos is built with cargo, which is not on PATH; install Rust, or set DEVSTACK_NACOS to a Nacos of your own")
	}
	return run(ctx, out, "cargo", "install", "--locked", "--debug", "--root", dir, "--version", nacosVersion, "rnacos")
}

func prepareNacos(_ context.Context, s *Server) (l launch, err error) {
	if s.opts.TLS != nil {
		return l, errors.New("r-nacos does not offer TLS")
	}
	if s.port, err = s.reserve(nacosGRPCOffset); err != nil {
		return l, err
	}
	env := []string{
		"RNACOS_SDK_HOST=127.0.0.1", // The default is every interface.
		fmt.Sprint("RNACOS_HTTP_PORT=", s.port),
		"RNACOS_HTTP_CONSOLE_PORT=0",
		"RNACOS_HTTP_WORKERS=2",
		"RNACOS_RAFT_NODE_ADDR=" + loopback(s.port+nacosGRPCOffset),
		"RNACOS_DATA_DIR=" + s.path("data"),
		// While it opens this store, Raft can get ahead of the rest of the start. It then
		// panics, and the server goes on to acknowledge writes that it drops.
		"RNACOS_NAMING_INSTANCE_METADATA_PERSISTENCE_ENABLE=false",
	}
	if s.opts.Password != "" {
		env = append(env,
			"RNACOS_ENABLE_OPEN_API_AUTH=true",
			"RNACOS_INIT_ADMIN_USERNAME="+User,
			"RNACOS_INIT_ADMIN_PASSWORD="+s.opts.Password,
			"RNACOS_API_LOGIN_ONE_MINUTE_LIMIT=100000", // Waiting for the account counts as failed logins.
		)
	}
	return launch{
		args:  []string{filepath.Join(cache(nacosDir), "bin", "rnacos")},
		env:   append(env, s.opts.Config...),
		probe: s.nacosServes,
	}, nil
}

// nacosServes logs in, since the account is created some time after the ports
// open. Without a password, any login succeeds.
func (s *Server) nacosServes(ctx context.Context) bool {
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", loopback(s.port+nacosGRPCOffset))
	if err != nil {
		return false
	}
	defer conn.Close()
	form := url.Values{"username": {User}, "password": {s.opts.Password}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.Addr()+"/nacos/v1/auth/login", strings.NewReader(form.Encode()))
	if err != nil {
		return false
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Close = true
	resp, err := http.DefaultClient.Do(req) // Checking a password takes seconds in this build.
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// NacosCluster starts three nodes that share their instances, as [ForTest] starts one.
func NacosCluster(t testing.TB) []*Server {
	t.Helper()
	nodes := []*Server{ForTest(t, Nacos, Options{})}
	for id := 2; id <= 3; id++ {
		nodes = append(nodes, ForTest(t, Nacos, Options{Config: []string{
			fmt.Sprint("RNACOS_RAFT_NODE_ID=", id),
			"RNACOS_RAFT_JOIN_ADDR=" + loopback(nodes[0].port+nacosGRPCOffset),
		}}))
	}
	return nodes
}
