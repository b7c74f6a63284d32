// Package dag is a directed graph that refuses any edge that would close a cycle.
package dag

import (
	"slices"
	"sync"
)

// A Graph has nodes numbered from 0. It keeps them in a topological order, so
// an edge that agrees with that order is added in constant time: add nodes in
// roughly the order that the edges will give them.
type Graph struct {
	succ, pred [][]int
	order      []int // nodes, sources first
	position   []int // the inverse of order

	// Searches are numbered from 1. Those after since began at source, so an
	// edge from there to a node that they found is refused at once.
	found                   []int // by node: the last search that found it
	searches, since, source int
}

// Node adds a node and returns its number.
func (g *Graph) Node() int {
	n := len(g.order)
	g.succ, g.pred = append(g.succ, nil), append(g.pred, nil)
	g.order, g.position = append(g.order, n), append(g.position, n)
	g.found = append(g.found, 0)
	return n
}

// Len returns the number of nodes.
func (g *Graph) Len() int { return len(g.order) }

// Add adds an edge, unless it would close a cycle, and reports whether it did.
func (g *Graph) Add(from, to int) bool {
	if low, high := g.position[to], g.position[from]; low <= high {
		if g.source != from {
			g.source, g.since = from, g.searches
		}
		if g.found[to] > g.since {
			return false
		}
		ahead := g.search(from, low)
		if g.found[to] == g.searches {
			return false
		}
		// What leads to from moves ahead of the rest of the span between the two.
		slices.SortFunc(ahead, func(a, b int) int { return g.position[a] - g.position[b] })
		for at, i := high, high; i >= low; i-- {
			if n := g.order[i]; g.found[n] != g.searches {
				g.order[at], g.position[n] = n, at
				at--
			}
		}
		for i, n := range ahead {
			g.order[low+i], g.position[n] = n, low+i
		}
	}
	g.succ[from], g.pred[to] = append(g.succ[from], to), append(g.pred[to], from)
	return true
}

// search returns a node and those that lead to it, back to the position low.
func (g *Graph) search(node, low int) []int {
	g.searches++
	g.found[node] = g.searches
	nodes := []int{node}
	for i := 0; i < len(nodes); i++ {
		for _, n := range g.pred[nodes[i]] {
			if g.found[n] != g.searches && g.position[n] >= low {
				g.found[n], nodes = g.searches, append(nodes, n)
			}
		}
	}
	return nodes
}

// Reached returns, for each node, the set of targets that it is or has a path
// to. The number i stands for targets[i].
func (g *Graph) Reached(targets []int) []Set {
	sets := make([]Set, g.Len())
	for i, n := range targets {
		sets[n] = Set{i, i + 1}
	}
	for _, n := range slices.Backward(g.order) {
		for _, next := range g.succ[n] {
			sets[n] = sets[n].union(sets[next])
		}
	}
	return sets
}

// Path returns a shortest path between two nodes, both included, or nil.
func (g *Graph) Path(from, to int) []int {
	via := map[int]int{to: to}
	for queue := []int{to}; len(queue) > 0; queue = queue[1:] {
		for _, n := range g.pred[queue[0]] {
			if _, seen := via[n]; !seen {
				via[n], queue = queue[0], append(queue, n)
			}
		}
	}
	if _, ok := via[from]; !ok {
		return nil
	}
	path := []int{from}
	for n := from; n != to; n = via[n] {
		path = append(path, via[n])
	}
	return path
}

// Longest returns, for each node, the greatest weight of a path that starts
// there, and the next node on that path, or -1.
func Longest[W ~int64](g *Graph, weight func(node int) W) (total []W, next []int) {
	total, next = make([]W, g.Len()), make([]int, g.Len())
	for _, n := range slices.Backward(g.order) {
		next[n] = -1
		for _, s := range g.succ[n] {
			if total[s] > total[n] {
				total[n], next[n] = total[s], s
			}
		}
		total[n] += weight(n)
	}
	return total, next
}

// Walk visits every node once all nodes with an edge to it have been visited,
// side by side where it can, and returns when all visits have.
func (g *Graph) Walk(visit func(node int)) {
	walk(g.pred, g.succ, visit, func(int) bool { return false })
}

// WalkBack is Walk against the edges. It holds back the nodes that are last
// for as long as it can visit any other.
func (g *Graph) WalkBack(visit func(node int), last func(node int) bool) {
	walk(g.succ, g.pred, visit, last)
}

func walk(before, after [][]int, visit func(int), last func(int) bool) {
	var (
		mu      sync.Mutex // guards the three below
		waiting = make([]int, len(before))
		held    []int
		running int
		all     sync.WaitGroup
		launch  func(ready []int)
	)
	run := func(n int) {
		visit(n)
		mu.Lock()
		defer mu.Unlock()
		running--
		var ready []int
		for _, next := range after[n] {
			if waiting[next]--; waiting[next] == 0 {
				ready = append(ready, next)
			}
		}
		launch(ready)
	}
	launch = func(ready []int) {
		var now []int
		for _, n := range ready {
			if last(n) {
				held = append(held, n)
			} else {
				now = append(now, n)
			}
		}
		if running == 0 && len(now) == 0 {
			now, held = held, nil
		}
		for _, n := range now {
			running++
			all.Go(func() { run(n) })
		}
	}
	var ready []int
	for n := range before {
		waiting[n] = len(before[n])
		if waiting[n] == 0 {
			ready = append(ready, n)
		}
	}
	mu.Lock()
	launch(ready)
	mu.Unlock()
	all.Wait()
}
