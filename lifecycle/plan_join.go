package lifecycle

import (
	"slices"

	"github.com/lastcall/lastcall/lifecycle/internal/dag"
)

// join puts each step in from before each step in to, except where the second
// already comes before the first. With report, those pairs are listed as dropped.
//
// An edge for each pair would be a million for two stages of 1,000 steps. So all of
// from lead to one extra node, a joint, and that leads to all of to. A step in to
// that already comes before some of from needs a joint that leaves those out, and
// shares it with the steps that come before the same ones.
//
// referencePlan, in the tests, does the same pair by pair.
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
	var reached []dag.Set // for each node, the places in from of the steps that it comes before
	// chained[i] says that from[i] already comes before from[i+1]. That holds for most
	// steps of a stage, and saves the comparison of sets below.
	chained := make([]bool, len(from))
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
					// A step that comes before another of those ahead reaches the joint through that one.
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
		for !attach(t) { // reached is stale: by the edges added since, t comes before more of from
			look()
		}
		if report {
			for i := range reached[p.node[t]].All() {
				p.drop(from[i], t, why)
			}
		}
	}
}
