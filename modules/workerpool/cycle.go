package workerpool

import "sync"

// waits guards every pool's heldBy.
var waits sync.Mutex

// holdUp notes that one of p's tasks cannot go on until the pool other has taken
// a task from it, or that task has run. It reports whether other is in turn held
// up by p, directly or not: blocking could then last for ever. release undoes it.
func (p *Pool) holdUp(other *Pool) (cycle bool, release func()) {
	if p == nil {
		return false, func() {}
	}
	waits.Lock()
	defer waits.Unlock()
	p.heldBy[other]++
	return other.leadsTo(p, map[*Pool]bool{}), func() {
		waits.Lock()
		defer waits.Unlock()
		p.heldBy[other]--
	}
}

func (p *Pool) leadsTo(target *Pool, seen map[*Pool]bool) bool {
	if p == target {
		return true
	}
	seen[p] = true
	for next, tasks := range p.heldBy {
		if tasks > 0 && !seen[next] && next.leadsTo(target, seen) {
			return true
		}
	}
	return false
}
