// Gozero is a go-zero REST server with its default middleware, logging errors only.
package main

import (
	"flag"
	"net/http"
	"net/netip"
	"time"

	"github.com/zeromicro/go-zero/core/conf"
	"github.com/zeromicro/go-zero/core/logx"
	"github.com/zeromicro/go-zero/rest"

	"github.com/lastcall/lastcall/test/bench/subjects/shared"
)

func main() {
	flag.Parse()
	var c rest.RestConf
	logx.Must(conf.FillDefault(&c))
	addr := netip.MustParseAddrPort(*shared.Addr)
	c.Name, c.Host, c.Port, c.Log.Level = "bench", addr.Addr().String(), int(addr.Port()), "error"
	c.CpuThreshold = 0 // or it would shed the benchmark's load
	if *shared.Sleep > 0 {
		c.Shutdown.WrapUpTime, c.Shutdown.WaitTime = *shared.Sleep, *shared.Sleep+10*time.Second
	}
	if *shared.Metrics != "" {
		at := netip.MustParseAddrPort(*shared.Metrics)
		c.Prometheus.Host, c.Prometheus.Port, c.Prometheus.Path = at.Addr().String(), int(at.Port()), "/metrics" //nolint:staticcheck,nolintlint // deprecated, which the linter does not always see; its successor also serves a profiler
	}
	server := rest.MustNewServer(c)
	defer server.Stop()
	for path, handler := range shared.Routes {
		server.AddRoute(rest.Route{Method: http.MethodPost, Path: path, Handler: handler})
	}
	server.Start()
}
