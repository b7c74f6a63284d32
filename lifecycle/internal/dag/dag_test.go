package dag_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lastcall/lastcall/lifecycle/internal/dag"
)

// A table of who reaches whom is too slow for use, and too simple to be wrong.
func TestRandomGraphsAgreeWithATableOfPaths(t *testing.T) {
	const size = 20
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var g dag.Graph
		var reaches [size][size]bool
		for range size {
			n := g.Node()
			reaches[n][n] = true
		}
		for range random.IntN(size) {
			from := random.IntN(size)
			for range 4 { // a refusal is remembered while the source stays the same
				to := random.IntN(size)
				if added := g.Add(from, to); added == reaches[to][from] {
					t.Fatalf("seed %d: Add(%d, %d) = %v", seed, from, to, added)
				} else if added {
					for n := range size * size {
						a, b := n/size, n%size
						reaches[a][b] = reaches[a][b] || reaches[a][from] && reaches[to][b]
					}
				}
			}
		}
		targets := random.Perm(size)[:size/2]
		sets := g.Reached(targets)
		for n := range size {
			other := random.IntN(size)
			var want []int
			for i, target := range targets {
				if sets[n].Has(i) != reaches[n][target] {
					t.Fatalf("seed %d: node %d has the set %v, wrong at %d", seed, n, sets[n], i)
				}
				if reaches[n][target] && !reaches[other][target] {
					want = append(want, i)
				}
			}
			if got := slices.Collect(sets[n].Without(sets[other]).All()); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %v without %v is %v, want %v", seed, sets[n], sets[other], got, want)
			}
		}
	}
}
