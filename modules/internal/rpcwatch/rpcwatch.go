// Package rpcwatch holds what the modules that speak gRPC have in common for logs and metrics.
package rpcwatch

import (
	"log/slog"
	"os"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/grpclog"
	"google.golang.org/grpc/status"

	"github.com/lastcall/lastcall/modules/internal/liblog"
	"github.com/lastcall/lastcall/modules/internal/metric"
)

func init() {
	liblog.Register(func() {
		if os.Getenv("GRPC_GO_LOG_SEVERITY_LEVEL") == "" { // or else the user has asked for grpc-go's own
			grpclog.SetLoggerV2(logger{})
		}
	})
}

// logger shows what grpc-go shows by default, which is its errors, and the rest at the debug level.
type logger struct{}

var chatter, trouble = liblog.Printer{Library: "grpc", Level: slog.LevelDebug}, liblog.Printer{Library: "grpc", Level: slog.LevelError}

func (logger) Info(v ...any)                    { chatter.Print(v...) }
func (logger) Infoln(v ...any)                  { chatter.Println(v...) }
func (logger) Infof(format string, v ...any)    { chatter.Printf(format, v...) }
func (logger) Warning(v ...any)                 { chatter.Print(v...) }
func (logger) Warningln(v ...any)               { chatter.Println(v...) }
func (logger) Warningf(format string, v ...any) { chatter.Printf(format, v...) }
func (logger) Error(v ...any)                   { trouble.Print(v...) }
func (logger) Errorln(v ...any)                 { trouble.Println(v...) }
func (logger) Errorf(format string, v ...any)   { trouble.Printf(format, v...) }
func (logger) Fatal(v ...any)                   { trouble.Print(v...); os.Exit(1) }
func (logger) Fatalln(v ...any)                 { trouble.Println(v...); os.Exit(1) }
func (logger) Fatalf(format string, v ...any)   { trouble.Printf(format, v...); os.Exit(1) }
func (logger) V(level int) bool                 { return level <= 0 }

// codeNames are as OpenTelemetry writes them, such as DEADLINE_EXCEEDED.
var codeNames = func() (names [codes.Unauthenticated + 1]string) {
	word := regexp.MustCompile(`([a-z])([A-Z])`)
	for code := range names {
		names[code] = strings.ToUpper(word.ReplaceAllString(codes.Code(code).String(), "${1}_$2"))
	}
	names[codes.Canceled] = "CANCELLED"
	return names
}()

// Record notes a call that began then. server is "" on the server's side.
type Record func(server, method string, began time.Time, err error)

// Timer returns nil without a registry. side is "server" or "client".
func Timer(registry metric.Registry, side string) Record {
	if registry == nil {
		return nil
	}
	timer := registry.Timer("rpc_"+side+"_call_duration_seconds", "How long gRPC calls take, as the "+side+" sees it.",
		"rpc_system_name", "server_address", "rpc_method", "rpc_response_status_code", "error_type")
	return func(server, method string, began time.Time, err error) {
		s, ok := status.FromError(err)
		if !ok { // as grpc-go answers
			s = status.FromContextError(err)
		}
		name, failure := metric.Other, ""
		if int(s.Code()) < len(codeNames) {
			name = codeNames[s.Code()]
		}
		if err != nil && (side == "client" || isServersFault(s.Code())) {
			failure = name
		}
		timer(time.Since(began), metric.Values{"grpc", server, strings.TrimPrefix(method, "/"), name, failure})
	}
}

func isServersFault(code codes.Code) bool {
	switch code {
	case codes.Unknown, codes.DeadlineExceeded, codes.Unimplemented, codes.Internal, codes.Unavailable, codes.DataLoss:
		return true
	}
	return false
}
