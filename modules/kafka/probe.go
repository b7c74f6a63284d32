package kafka

import "time"

// A message that keeps failing can hold up all behind it, and so hide whether
// others would succeed. If it could be set aside, later ones are tried as probes.

const (
	// probeAfter is how long the first message fails before that begins.
	probeAfter = 3 * time.Second
	// probeReach is how many buffers' worth of messages are searched for one with another key.
	probeReach = 8
)

func (p *partition) mayProbe() bool { return p.c.deadLetters != nil && p.c.cfg.Attempts == unlimited }

// wantsProbes reports whether d, which has just failed, holds up the partition and could be found bad.
func (p *partition) wantsProbes(d *delivery) bool {
	return p.mayProbe() && d == p.window[0] && time.Since(d.since) >= probeAfter
}

// hasRoomForProbe lets a window in which nothing can run grow past the buffer.
func (p *partition) hasRoomForProbe() bool {
	return p.searching && len(p.window) < probeReach*p.c.cfg.Buffer && p.progress.HasRoom()
}

// hasRoomInline reads past a failing message only to have probes at hand.
func (p *partition) hasRoomInline() bool {
	return len(p.window) == 0 || p.hasRoomForProbe() ||
		p.mayProbe() && p.window[0].parked && len(p.window) < p.c.cfg.Buffer && p.progress.HasRoom()
}

// finishInline chooses what is ready after an attempt at d, where there is no pool.
// That is the first message, or right after its failure one probe, so that the end
// of an outage is likely to find the first one next.
func (p *partition) finishInline(d *delivery, err error) {
	first := d == p.window[0]
	if first {
		p.ready, p.searching = p.ready[:0], false // it may hold a probe that has not begun
	}
	switch {
	case err == nil:
		p.complete(d)
		if first && len(p.window) > 0 {
			p.insertReady(p.window[0])
		}
	case first:
		p.retryLater(d)
		if !p.wantsProbes(d) {
			return
		}
		probe := p.chooseProbe()
		p.searching = probe == nil
		if probe != nil {
			p.insertReady(probe)
		}
	}
}

// chooseProbe returns the least tried of those that overtake no message with their key.
func (p *partition) chooseProbe() (probe *delivery) {
	behind := map[string]bool{}
	for i, d := range p.window {
		if i > 0 && !behind[d.key] && (probe == nil || d.attempts < probe.attempts) {
			probe = d
		}
		behind[d.key] = d.key != ""
	}
	return probe
}
