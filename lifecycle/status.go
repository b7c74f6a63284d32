package lifecycle

import (
	"net"
	"time"
)

// Status is a step at one instant.
type Status struct {
	Name  string
	Stage Stage
	Addr  net.Addr // nil unless it has started and listens
	TLS   bool     // it serves TLS at Addr
	Work  Work
	// Counts reports whether Work holds the step's counts.
	Counts bool
	// StartDuration and StopDuration are 0 until the hook is over.
	StartDuration, StopDuration time.Duration
	// Stopping reports whether the step's stop has begun and is not over.
	Stopping bool
	// Outcome is empty until the step has stopped.
	Outcome Outcome
}

// statusPatience is how long Steps waits for the hooks' counts, in all.
const statusPatience = time.Second

// Steps returns the steps by stage and name, once the start has begun.
func (c *Container) Steps() []Status {
	p := c.plan.Load()
	if p == nil {
		return nil
	}
	counts := make([]*answer[Work], len(p.sorted))
	for i, s := range p.sorted {
		counts[i] = c.askWork(s)
	}
	giveUp := time.Now().Add(statusPatience)
	var all []Status
	for i, s := range p.sorted {
		status := s.status()
		if counts[i] != nil {
			work, err := counts[i].within(time.Until(giveUp))
			status.Work, status.Counts = work, err == nil
		}
		all = append(all, status)
	}
	return all
}

// status leaves out the step's counts.
func (s *step) status() Status {
	status := Status{Name: s.Name, Stage: s.Stage, Counts: s.Work != nil}
	if s.isUp() {
		status.StartDuration, status.TLS = s.started.Load().duration, s.TLS != nil && s.TLS()
		if s.Addr != nil {
			status.Addr = s.Addr()
		}
	}
	if r := s.stopped.Load(); r != nil {
		status.StopDuration, status.Outcome = r.Duration, r.Outcome
	} else {
		status.Stopping = s.turn.Load()
	}
	return status
}

// Addr returns the address that the named step listens on, or nil if there is
// no such step, it has not started, or it does not listen.
func (c *Container) Addr(step string) net.Addr {
	if s := c.find(step); s != nil {
		return s.status().Addr
	}
	return nil
}

// find returns nil for an unknown name, and before the start.
func (c *Container) find(name string) *step {
	if p := c.plan.Load(); p != nil {
		for _, s := range p.steps {
			if s.Name == name {
				return s
			}
		}
	}
	return nil
}
