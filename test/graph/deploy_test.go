package graph

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/sys/process"
)

// services writes some that between them have each branch of the deployment's templates.
func services(t *testing.T) (dirs []string) {
	for _, o := range []generate.Options{
		{Dir: "orders", With: catalog.Defaults().Names()},
		{Dir: "My_Shop.v2", With: catalog.Optional().Names(), DB: "mysql", Callers: "spring-cloud"},
		{Dir: "null", With: []string{"grpc", "sql"}, DB: "sqlite", Callers: "kubernetes"},
		{Dir: "redis", With: []string{"redis", "jobs"}, Callers: "ribbon"},
	} {
		record, _, err := o.Resolve()
		dir := t.TempDir()
		must(0, must(generate.Render(must(record, err))).Write(dir))
		dirs = append(dirs, dir)
	}
	return dirs
}

func TestComposeAndActionlintAcceptTheirFiles(t *testing.T) {
	t.Parallel()
	bin := filepath.Join(tools(t), "conda/bin")
	for _, dir := range services(t) {
		if out := output(t, dir, bin+"/docker-compose", "config", "--quiet") + output(t, dir, bin+"/actionlint", ".github/workflows/ci.yaml"); out != "" {
			t.Error(out)
		}
	}
}

func TestPromtoolAcceptsTheAlertsAndTheyFire(t *testing.T) {
	t.Parallel()
	promtool, dirs := filepath.Join(tools(t), "promtool/usr/bin/promtool"), services(t)
	for _, dir := range dirs {
		output(t, dir, promtool, "check", "rules", "monitoring/alerts.yaml")
	}
	must(0, change.Files{"alerts_test.yaml": string(must(os.ReadFile("testdata/alerts_test.yaml")))}.Write(dirs[0]))
	output(t, dirs[0], promtool, "test", "rules", "alerts_test.yaml")
}

func TestKubernetesAcceptsTheManifestsUnderStrictValidation(t *testing.T) {
	t.Parallel()
	create := startAPIServer(t)
	for _, dir := range services(t) {
		for object := range strings.SplitSeq(string(must(os.ReadFile(filepath.Join(dir, "deploy/kubernetes.yaml")))), "---\n") {
			if got := create(object); !strings.HasPrefix(got, "201") {
				t.Errorf("%s\n%s", object, got)
			}
			if got := create(strings.Replace(object, "spec:\n", "spec:\n  mistyped: 1\n", 1)); !strings.Contains(got, "unknown field") {
				t.Errorf("the validation is not strict: %s", got)
			}
		}
	}
}

func freeAddr() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

// startAPIServer returns a function that tries to create an object, and gives the answer.
func startAPIServer(t *testing.T) func(object string) string {
	bin, dir, store, peer, addr := filepath.Join(tools(t), "conda/bin"), t.TempDir(), "http://"+freeAddr(), "http://"+freeAddr(), freeAddr()
	must(0, change.Files{"tokens": "token,test,1,system:masters\n"}.Write(dir))
	output(t, dir, "openssl", "genrsa", "-out", "accounts.key", "2048")
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	for _, line := range []string{
		fmt.Sprintf("etcd --unsafe-no-fsync --listen-client-urls %s --advertise-client-urls %[1]s --listen-peer-urls %s "+
			"--initial-advertise-peer-urls %[2]s --initial-cluster default=%[2]s", store, peer),
		fmt.Sprintf("kube-apiserver --etcd-servers %s --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port %s --cert-dir . "+
			"--endpoint-reconciler-type none --token-auth-file tokens --service-account-issuer https://%s "+
			"--service-account-key-file accounts.key --service-account-signing-key-file accounts.key", store, strings.TrimPrefix(addr, "127.0.0.1:"), addr),
	} {
		args := strings.Fields(line)
		cmd := exec.Command(filepath.Join(bin, args[0]), args[1:]...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
		server := must(process.Start(cmd))
		t.Cleanup(func() {
			server.Signal(os.Kill)
			<-server.Done()
		})
	}

	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	create := func(object string) string {
		var head struct {
			APIVersion string `yaml:"apiVersion"`
			Kind       string
		}
		must(0, yaml.Unmarshal([]byte(object), &head))
		api := strings.Replace("/apis/"+head.APIVersion, "/apis/v1", "/api/v1", 1)
		url := fmt.Sprintf("https://%s%s/namespaces/default/%ss?dryRun=All&fieldValidation=Strict", addr, api, strings.ToLower(head.Kind))
		req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(object)))
		req.Header = http.Header{"Authorization": {"Bearer token"}, "Content-Type": {"application/yaml"}}
		resp, err := client.Do(req)
		if err != nil {
			return err.Error()
		}
		defer resp.Body.Close()
		return resp.Status + " " + string(must(io.ReadAll(resp.Body)))
	}
	const probe = "{apiVersion: v1, kind: Service, metadata: {name: probe}, spec: {ports: [{port: 80}]}}"
	for deadline := time.Now().Add(3 * time.Minute); !strings.HasPrefix(create(probe), "201"); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("kube-apiserver did not come up: %s\n%s", create(probe), must(os.ReadFile(log.Name())))
		}
	}
	return create
}

func TestActionlintAcceptsTheProjectsOwnWorkflow(t *testing.T) {
	t.Parallel()
	if out := output(t, "../..", filepath.Join(tools(t), "conda/bin/actionlint"), ".github/workflows/ci.yaml"); out != "" {
		t.Error(out)
	}
}
