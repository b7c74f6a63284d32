package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// metrics compares the generated example, which has metrics on and tracing idle, with the peers with their metrics on.
func (b *bench) metrics() {
	peer := func(name string) *contender {
		return &contender{name: name, start: func() (*server, string) {
			addr := freeAddr()
			return b.serve(name, nil, "-metrics", addr), addr
		}}
	}
	binary := b.buildExampleWithRoutes()
	generated := &contender{name: "generated", start: func() (*server, string) {
		cmd, addr, admin := exec.CommandContext(b.ctx, binary), freeAddr(), freeAddr()
		cmd.Dir = example
		return launch(cmd, addr, append(realServers(), "LASTCALL_HTTP_ADDR="+addr, "LASTCALL_ADMIN_ADDR="+admin)), admin
	}}
	b.compare([]*contender{b.plain("bare"), b.plain("bare"), generated, peer("kratos"), peer("gozero")})
}

// buildExampleWithRoutes gives the example the routes that every contender has, and changes nothing else.
func (b *bench) buildExampleWithRoutes() string {
	dir, binary := must(filepath.Abs(example)), filepath.Join(b.dir, "example-with-routes")
	main := strings.NewReplacer(
		"orders.Module,", "orders.Module, fx.Invoke(shared.AddRoutes),",
		"import (", `import ("example.com/orders/shared"`,
	).Replace(string(must(os.ReadFile(filepath.Join(dir, "main.go")))))
	check(os.WriteFile(binary+".go", []byte(main), 0o600))
	check(os.WriteFile(binary+".json", must(json.Marshal(map[string]any{"Replace": map[string]string{
		filepath.Join(dir, "main.go"):          binary + ".go",
		filepath.Join(dir, "shared/shared.go"): must(filepath.Abs("subjects/shared/shared.go")),
	}})), 0o600))
	b.goTool(dir, "build", "-overlay", binary+".json", "-o", binary, ".")
	return binary
}

// checkCounted ends the run if a contender has not been measuring its requests.
func checkCounted(addr string) {
	resp := must(http.Get("http://" + addr + "/metrics")) //nolint:bodyclose // it does not see through must
	defer resp.Body.Close()
	if !strings.Contains(string(must(io.ReadAll(resp.Body))), `"/ok"`) {
		check(fmt.Errorf("the metrics at %s have no requests to /ok", addr))
	}
}
