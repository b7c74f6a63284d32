// Package wire names what our servers and our client tell each other, in HTTP
// headers and, in lower case, in gRPC metadata.
package wire

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/lifecycle"
)

const (
	// Closing is "true" from an instance that is about to go.
	Closing = "Lastcall-Closing"
	// SafeToResend is "true" for a call that was not executed.
	SafeToResend = "Lastcall-Safe-To-Resend"
	// FailsOver is how our client says what it is. It holds the address that the
	// client dialled, because gateways and Feign interceptors pass headers on:
	// the next hop then sees an address that is not its own.
	FailsOver = "Lastcall-Fails-Over"
)

// Unexported begins the message with which a Dubbo provider refuses a call that it has no service for, as when it stops.
const Unexported = "Invoker for gRPC not found"

// Caller describes who sent a request on a connection between local and remote.
// The last two arguments are the values of User-Agent and of [FailsOver].
func Caller(local, remote net.Addr, userAgent, failsOver []string) lifecycle.Caller {
	caller := lifecycle.Caller{Addr: addrPort(remote).Addr()}
	if len(userAgent) > 0 {
		caller.Client = userAgent[0]
	}
	if len(failsOver) > 0 {
		dialled, err := netip.ParseAddrPort(failsOver[0])
		caller.FailsOver = err == nil && dialled == addrPort(local)
	}
	return caller
}

// addrPort gives an IPv4 address in its own form, which a socket for both kinds does not.
func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr) // nil gives the zero value
	at := tcp.AddrPort()
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port())
}

// ProbePaths returns the paths at which health checks and scrapers usually call.
func ProbePaths() []string { return []string{"/health", "/healthz", "/livez", "/readyz", "/metrics"} }

// IsProbe reports whether an HTTP request is from no caller, but from a health check.
func IsProbe(probePaths []string, path, userAgent string) bool {
	return slices.Contains(probePaths, path) || strings.HasPrefix(userAgent, "kube-probe/")
}

// Upgrades reports whether "Connection: close" would spoil a request with this Upgrade header,
// such as a WebSocket's handshake. Java offers h2c, which is never taken up.
func Upgrades(header string) bool { return header != "" && header != "h2c" }

// IsStandard reports whether a gRPC method is one of health or reflection, whoever has
// registered them. Their calls are not traffic, and their streams never end by themselves.
func IsStandard(method string) bool {
	return strings.HasPrefix(method, "/grpc.health.v1.Health/") || strings.HasPrefix(method, "/grpc.reflection.")
}
