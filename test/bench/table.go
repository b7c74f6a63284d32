package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// samples are one figure from each round.
type samples []float64

func (s *samples) add(v float64) { *s = append(*s, v) }

// format gives the median and, in brackets, the quartiles.
func (s samples) format(digits int) string {
	sorted := slices.Sorted(slices.Values(s))
	quartile := (len(s) - 1) / 4
	return fmt.Sprintf("%.[1]*[2]f (%.[1]*[3]f–%.[1]*[4]f)", digits, sorted[len(s)/2], sorted[quartile], sorted[len(s)-1-quartile])
}

// formatConfidence gives the range that holds the true median 95 times in 100,
// if the samples are independent.
func (s samples) formatConfidence(digits int) string {
	sorted := slices.Sorted(slices.Values(s))
	outside := max(0, len(s)/2-int(math.Ceil(0.98*math.Sqrt(float64(len(s))))))
	return fmt.Sprintf("%.[1]*[2]f–%.[1]*[3]f", digits, sorted[outside], sorted[len(s)-1-outside])
}

func header(titles ...string) {
	row(titles...)
	fmt.Println(strings.Repeat("|---", len(titles)) + "|")
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// rotated starts each round with another contender, so that none is always first.
func rotated[T any](all []T, round int) []T {
	return slices.Concat(all[round%len(all):], all[:round%len(all)])
}

// formatRange gives the least and the greatest, so that one loss in one round shows.
func (s samples) formatRange() string {
	if slices.Min(s) == slices.Max(s) {
		return fmt.Sprintf("%.0f", s[0])
	}
	return fmt.Sprintf("%.0f–%.0f", slices.Min(s), slices.Max(s))
}
