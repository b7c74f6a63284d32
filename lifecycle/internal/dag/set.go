package dag

import (
	"encoding/binary"
	"iter"
	"slices"
	"sort"
)

// A Set is numbers, kept as the bounds of their runs: {2, 5, 8, 9} holds 2 to 4,
// and 8. What a node of a chain reaches is then one run, however long the chain.
// Sets are shared, and never changed.
type Set []int

// Has reports whether n is in the set.
func (s Set) Has(n int) bool { return sort.SearchInts(s, n+1)%2 == 1 }

// All returns the set's numbers in order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for run := range slices.Chunk(s, 2) {
			for n := run[0]; n < run[1]; n++ {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// Without returns the numbers of s that are not in t.
func (s Set) Without(t Set) Set { return merge(s, t, func(inS, inT bool) bool { return inS && !inT }) }

func (s Set) union(t Set) Set {
	switch {
	case len(s) == 0:
		return t
	case len(t) == 0:
		return s
	}
	return merge(s, t, func(inS, inT bool) bool { return inS || inT })
}

func merge(s, t Set, keep func(inS, inT bool) bool) (result Set) {
	for i, j := 0, 0; i < len(s) || j < len(t); {
		var bound int
		switch {
		case j == len(t) || i < len(s) && s[i] < t[j]:
			bound, i = s[i], i+1
		case i == len(s) || t[j] < s[i]:
			bound, j = t[j], j+1
		default:
			bound, i, j = s[i], i+1, j+1
		}
		if keep(i%2 == 1, j%2 == 1) != (len(result)%2 == 1) {
			result = append(result, bound)
		}
	}
	return result
}

// Key is the same for equal sets, and for no others.
func (s Set) Key() string {
	var key []byte
	for _, bound := range s {
		key = binary.AppendVarint(key, int64(bound))
	}
	return string(key)
}
