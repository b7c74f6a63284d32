package main

import (
	"context"
	"errors"
	"log"
	nethttp "net/http"

	"github.com/go-kratos/kratos/v2/middleware/metrics"
	"github.com/go-kratos/kratos/v2/transport/http"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/exporters/prometheus"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/lastcall/lastcall/test/bench/subjects/shared"
)

// measuredServer has kratos's own metrics middleware, which runs only where a handler calls it, as generated handlers do.
func measuredServer() *http.Server {
	exporter, err := prometheus.New()
	meter := sdk.NewMeterProvider(sdk.WithReader(exporter)).Meter("bench")
	requests, requestsErr := metrics.DefaultRequestsCounter(meter, metrics.DefaultServerRequestsCounterName)
	seconds, secondsErr := metrics.DefaultSecondsHistogram(meter, metrics.DefaultServerSecondsHistogramName)
	if err := errors.Join(err, requestsErr, secondsErr); err != nil {
		log.Fatal(err)
	}
	server := http.NewServer(http.Address(*shared.Addr), http.Middleware(metrics.Server(metrics.WithRequests(requests), metrics.WithSeconds(seconds))))
	for path, handler := range shared.Routes {
		server.Route("/").POST(path, func(c http.Context) error {
			_, err := c.Middleware(func(context.Context, any) (any, error) {
				handler(c.Response(), c.Request())
				return nil, nil
			})(c, nil)
			return err
		})
	}
	go func() { log.Fatal(nethttp.ListenAndServe(*shared.Metrics, promhttp.Handler())) }()
	return server
}
