package lifecycle

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/config"
)

// reviewSuffix names a file beside the plan's. If it exists, it gets the review.
const reviewSuffix = ".review"

// A review is what scaffold graph needs beside the plan. It is never stored.
type review struct {
	Problems []problem         // that would fail the start
	Remarks  []string          // that would not
	Unread   []string          // the keys of secrets whose files are not here
	Unasked  string            // the server that the start would take further settings from
	Files    map[string]string // the full path of each step's source
}

type problem struct {
	Step, Text string
	NotSet     bool
}

// review is called once there is a plan.
func (c *Container) review() review {
	p, _ := c.prepare()
	settings := c.source.Review()
	r := review{Remarks: c.remarks, Unread: settings.Unread, Unasked: settings.Unasked, Files: map[string]string{}}
	add := func(step string, err error) {
		if err == nil || errors.Is(err, fs.ErrNotExist) { // a file may exist only where the app is deployed
			return
		}
		if !slices.ContainsFunc(r.Problems, func(p problem) bool { return strings.HasSuffix(p.Text, err.Error()) }) {
			r.Problems = append(r.Problems, problem{step, err.Error(), errors.Is(err, config.ErrNotSet)})
		}
	}
	for _, err := range settings.Problems {
		add("", err)
	}
	var steps []Status
	for _, s := range p.sorted {
		status := Status{Name: s.Name, Stage: s.Stage}
		if s.Addr != nil {
			status.Addr = &net.TCPAddr{Port: 1}
		}
		steps = append(steps, status)
	}
	for i, s := range p.sorted {
		if s.origin != nil {
			r.Files[s.Name] = s.origin.File
		}
		if s.Check != nil {
			add(s.Name, s.Check(steps))
		}
		if j := slices.IndexFunc(p.sorted[:i], func(other *step) bool { return clash(s.Listens, other.Listens) }); j >= 0 {
			add(s.Name, fmt.Errorf("%s.addr (%s) and %s.addr (%s) are one port; change one of them", p.sorted[j].Name, p.sorted[j].Listens, s.Name, s.Listens))
		}
	}
	return r
}

// clash reports whether two servers cannot both listen.
func clash(a, b string) bool {
	hostA, portA, _ := net.SplitHostPort(a) // a module reports a bad address itself
	hostB, portB, _ := net.SplitHostPort(b)
	everywhere := func(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
	return portA == portB && portA != "" && portA != "0" && (hostA == hostB || everywhere(hostA) || everywhere(hostB))
}
