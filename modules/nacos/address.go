package nacos

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/lifecycle"
)

// listenAddr finds where the server to announce listens. chosen names its
// step, and may be empty if there is only one.
func listenAddr(steps []lifecycle.Status, chosen string) (netip.AddrPort, error) {
	var names []string
	addrs := map[string]string{}
	for _, step := range steps {
		if step.Stage == lifecycle.Server && step.Addr != nil {
			names = append(names, step.Name)
			addrs[step.Name] = step.Addr.String()
		}
	}
	slices.Sort(names)
	switch {
	case len(names) == 0:
		return netip.AddrPort{}, errors.New("there is no server to announce; add httpserver.Module(), or give your own server a hook with the Server stage and an Addr")
	case chosen == "" && len(names) == 1:
		chosen = names[0]
	case chosen == "":
		return netip.AddrPort{}, fmt.Errorf("there are several servers to announce; set nacos.server to one of: %s", strings.Join(names, ", "))
	case !slices.Contains(names, chosen):
		return netip.AddrPort{}, fmt.Errorf("nacos.server is %q, but the servers are: %s", chosen, strings.Join(names, ", "))
	}
	text := addrs[chosen]
	if strings.HasPrefix(text, ":") { // a net.TCPAddr with no IP
		text = "0.0.0.0" + text
	}
	addr, err := netip.ParseAddrPort(text)
	if err != nil || addr.Port() == 0 {
		return netip.AddrPort{}, fmt.Errorf("the server %s listens on %s, which is not an IP address and port that callers can dial", chosen, addrs[chosen])
	}
	return addr, nil
}
