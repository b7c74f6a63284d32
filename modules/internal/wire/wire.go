// Package wire names what our servers and our client tell each other, in HTTP
// headers and, in lower case, in gRPC metadata.
package wire

import (
	"net"
	"net/netip"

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
