package lifecycle

import (
	"slices"

	"github.com/lastcall/lastcall/lifecycle/internal/dag"
)

// join adds an edge for each pair, except where it would close a cycle. The
// steps in to that already come before the same ones in from share a joint.
func (p *plan) join(from, to []*step, why reason, report bool) {
	if len(from) == 0 || len(to) == 0 {
		return
	}
	nodes := make([]int, len(from))
	for i, s := range from {
		nodes[i] = p.node[s]
	}
	type joint struct{ node, link int }
	joints := map[string]joint{}
	var reached []dag.Set
	chained := make([]bool, len(from)) // it leads to the next, as most do
	look := func() {
		reached = p.graph.Reached(nodes)
		for i, n := range nodes {
			chained[i] = reached[n].Has(i + 1)
		}
	}
	attach := func(t *step) bool {
		behind := reached[p.node[t]]
		j, ok := joints[behind.Key()]
		if !ok {
			j = joint{p.graph.Node(), len(p.links)}
			ahead := dag.Set{0, len(from)}.Without(behind)
			for run := range slices.Chunk(ahead, 2) {
				for i := run[0]; i < run[1]; i++ {
					// One that leads to another needs no edge of its own.
					if (!chained[i] || i+1 == run[1]) && slices.Equal(reached[nodes[i]].Without(behind), dag.Set{i, i + 1}) {
						p.graph.Add(nodes[i], j.node)
					}
				}
			}
			joints[behind.Key()], p.links = j, append(p.links, link{from: from, except: behind, reason: why})
		}
		if !p.graph.Add(j.node, p.node[t]) {
			return false
		}
		p.links[j.link].to = append(p.links[j.link].to, t)
		return true
	}
	look()
	for _, t := range to {
		for !attach(t) { // the edges added since have led it to more
			look()
		}
		if report {
			for i := range reached[p.node[t]].All() {
				p.drop(from[i], t, why)
			}
		}
	}
}
