package registry

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/lifecycle"
)

// The steps of the grpcserver and httpserver modules.
const grpcStep, httpStep = "grpc", "http"

// An Endpoint is where callers reach this instance.
type Endpoint struct {
	ip       netip.Addr // not valid or unspecified, if the server has none of its own
	Port     uint16
	grpcPort uint16
	tls      bool
}

// IP returns the server's own IP or else route, this host's on its way to the registry.
func (e Endpoint) IP(route netip.Addr) netip.Addr {
	if !e.ip.IsValid() || e.ip.IsUnspecified() {
		return route
	}
	return e.ip
}

// Metadata returns own with the gRPC port and whether the server has TLS, unless
// it has those keys already.
func (e Endpoint) Metadata(own map[string]string) map[string]string {
	all := map[string]string{}
	if e.grpcPort != 0 {
		all[GRPCPortKey] = strconv.Itoa(int(e.grpcPort))
	}
	if e.tls {
		all[SecureKey] = "true"
	}
	maps.Copy(all, own)
	return all
}

// Locate finds the server to announce among the steps of a [lifecycle.Container].
// Call it in Register, when the servers listen. chosen and port are the settings
// server and advertise_port of the registry's section, and may be zero.
func Locate(steps []lifecycle.Status, section, chosen string, port uint16) (e Endpoint, err error) {
	servers, tls := map[string]net.Addr{}, map[string]bool{}
	for _, step := range steps {
		if step.Stage == lifecycle.Server {
			servers[step.Name], tls[step.Name] = step.Addr, step.TLS
		}
	}
	if chosen, err = choose(servers, section, chosen); err != nil {
		return e, err
	}
	if servers[chosen] == nil && port == 0 {
		return e, fmt.Errorf("the server %s does not tell its address; set %s.advertise_port to its port", chosen, section)
	}
	var listening netip.AddrPort
	if addr := servers[chosen]; addr != nil {
		listening = parse(addr)
		if listening.Port() == 0 {
			return e, fmt.Errorf("the server %s listens on %s, which is not an IP address and port that callers can dial", chosen, addr)
		}
	}
	e = Endpoint{ip: listening.Addr(), Port: cmp.Or(port, listening.Port()), tls: tls[chosen]}
	if chosen == grpcStep {
		e.grpcPort = e.Port
	} else if addr := servers[grpcStep]; addr != nil {
		e.grpcPort = parse(addr).Port()
	}
	return e, nil
}

// choose prefers any server to gRPC, whose port goes into the metadata, and
// one that tells its address to one that does not.
func choose(servers map[string]net.Addr, section, chosen string) (string, error) {
	names := slices.Sorted(maps.Keys(servers))
	others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == grpcStep })
	telling := slices.DeleteFunc(slices.Clone(others), func(name string) bool { return servers[name] == nil })
	switch {
	case len(names) == 0:
		return "", fmt.Errorf("there is no server to announce; add httpserver.Module(), give your own server's hook "+
			"the Server stage with lifecycle.Assign, or set %s.register to false", section)
	case slices.Contains(names, chosen):
		return chosen, nil
	case chosen != "":
		return "", fmt.Errorf("%s.server is %q, but the servers are: %s", section, chosen, strings.Join(names, ", "))
	case slices.Contains(names, httpStep) && !slices.ContainsFunc(telling, func(name string) bool { return !strings.HasPrefix(name+".", httpStep+".") }):
		return httpStep, nil // the others are its named ones
	case len(telling) > 1:
		return "", fmt.Errorf("there are several servers to announce; set %s.server to one of: %s", section, strings.Join(names, ", "))
	}
	return slices.Concat(telling, others, names)[0], nil
}

// parse returns the zero value for anything but an IP and a port.
func parse(addr net.Addr) netip.AddrPort {
	text := addr.String()
	if strings.HasPrefix(text, ":") { // a net.TCPAddr with no IP
		text = "0.0.0.0" + text
	}
	parsed, _ := netip.ParseAddrPort(text)
	return parsed
}

// CheckAdvertiseIP validates the setting advertise_ip.
func CheckAdvertiseIP(text string) error {
	if ip, err := netip.ParseAddr(text); text != "" && (err != nil || ip.IsUnspecified()) {
		return fmt.Errorf("advertise_ip is %q; want an IP address that callers can dial, with no port", text)
	}
	return nil
}
