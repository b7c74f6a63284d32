package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr/funcr"
	"go.opentelemetry.io/contrib/propagators/autoprop"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/lastcall/lastcall/modules/internal/liblog"
)

func init() {
	liblog.Register(func() {
		printer := liblog.Printer{Library: "opentelemetry", Level: slog.LevelWarn}
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { printer.Print(err) }))
		otel.SetLogger(funcr.New(func(_, text string) { printer.Print(text) }, funcr.Options{}))
	})
}

// A target is where the variables say to export. It is the zero value if they say not to.
type target struct{ host, protocol string }

var validHeaders = regexp.MustCompile(`^(\s*[\w.-]+\s*=([^,%]|%[[:xdigit:]]{2})*(,|$))+$`)

// readTarget checks what the exporters would pass over, to send somewhere else.
func readTarget() (target, error) {
	read := func(what string) (variable, value string) {
		for _, variable = range []string{"OTEL_EXPORTER_OTLP_TRACES_" + what, "OTEL_EXPORTER_OTLP_" + what} {
			if value = strings.TrimSpace(os.Getenv(variable)); value != "" {
				break
			}
		}
		return variable, value
	}
	variable, endpoint := read("ENDPOINT")
	exporter := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_TRACES_EXPORTER")))
	if endpoint == "" || exporter == "none" || strings.EqualFold(strings.TrimSpace(os.Getenv("OTEL_SDK_DISABLED")), "true") {
		return target{}, nil
	}
	if exporter != "" && exporter != "otlp" {
		return target{}, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; want otlp or none, or provide a TracerProvider of your own", exporter)
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" { // not quoted: it may hold a password
		return target{}, fmt.Errorf("%s is not a URL; want one such as http://collector:4318", variable)
	}
	if variable, headers := read("HEADERS"); headers != "" && !validHeaders.MatchString(headers) { // the exporter would print it, and go on without
		return target{}, fmt.Errorf("%s is not of the form NAME=VALUE,NAME=VALUE", variable)
	}
	variable, protocol := read("PROTOCOL")
	if protocol = cmp.Or(strings.ToLower(protocol), "http/protobuf"); protocol != "http/protobuf" && protocol != "grpc" {
		return target{}, fmt.Errorf("%s is %q; want http/protobuf or grpc", variable, protocol)
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return target{net.JoinHostPort(u.Hostname(), port), protocol}, nil
}

// The variables and OpenTelemetry's globals belong to the process. So it gets one provider, which a stop flushes and does not end.
var process struct {
	sync.Mutex
	export *export
}

// setPropagator leaves one that the app has set.
func setPropagator() {
	process.Lock()
	defer process.Unlock()
	if len(otel.GetTextMapPropagator().Fields()) == 0 {
		otel.SetTextMapPropagator(autoprop.NewTextMapPropagator())
	}
}

// startExport returns nil if there is no endpoint, or the app has set the global provider. It does no I/O.
func startExport(ctx context.Context, service string) (*export, error) {
	process.Lock()
	defer process.Unlock()
	if !globalIsUnset() {
		return process.export, nil
	}
	to, err := readTarget()
	if to == (target{}) {
		return nil, err
	}
	e := &export{target: to}
	if to.protocol == "grpc" {
		e.SpanExporter, err = otlptracegrpc.New(ctx)
	} else {
		e.SpanExporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return nil, err
	}
	described, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", service)),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil && !errors.Is(err, resource.ErrPartialResource) {
		return nil, err
	}
	otel.SetTracerProvider(sdk.NewTracerProvider(sdk.WithBatcher(e), sdk.WithResource(described)))
	process.export = e
	return e, nil
}

// An export sends spans, and knows whether the collector is taking them.
type export struct {
	sdk.SpanExporter
	target

	mu      sync.Mutex
	failing bool      // the latest export has failed
	since   time.Time // when the export under way began, or zero
}

func (e *export) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	e.mu.Lock()
	e.since = time.Now()
	e.mu.Unlock()
	err := e.SpanExporter.ExportSpans(ctx, mend(spans))
	e.mu.Lock()
	defer e.mu.Unlock()
	e.since, e.failing = time.Time{}, err != nil
	return err
}

// whileAlive returns a context that ends once the collector is seen to be dead, for which the exporters would go on
// trying. One that has been failing gets a moment to show that it is back.
func (e *export) whileAlive(ctx context.Context) (context.Context, func()) {
	const moment, frozen = 100 * time.Millisecond, 2 * time.Second
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", e.host)
		if err == nil {
			conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) { // any other failure may be for want of the proxy that the exporter uses
			cancel(err)
		}
	}()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failing || !e.since.IsZero() && time.Since(e.since) > frozen {
		time.AfterFunc(moment, func() { cancel(errors.New("the collector is not answering")) })
	}
	return ctx, func() { cancel(nil) }
}
