package lifecycle

import (
	"math/big"
	"slices"
)

// uncertain reports whether the step's constructor could not be told.
func (s *step) uncertain() bool { return s.origin != nil && s.origin.Uncertain() }

// independent reports whether the step need not wait its turn. Independent lets
// a step use what its constructor took, so it counts only if that is known.
func (s *step) independent() bool { return s.Independent && !s.uncertain() }

// addUses puts each step before those that it uses, and then before those that
// it may use. A set of steps is a number whose bit i stands for hooks[i].
//
// referencePlan, in the tests, applies the same rules pair by pair.
func (p *plan) addUses(hooks []*step) {
	setOf := func(keep func(*step) bool) *big.Int {
		set := new(big.Int)
		for i, s := range slices.Backward(hooks) {
			if keep(s) {
				set.SetBit(set, i, 1)
			}
		}
		return set
	}
	open, overruled := map[Stage]*big.Int{}, map[Stage]*big.Int{}
	for _, stage := range stageOrder {
		overruled[stage] = setOf(func(s *step) bool { return stagesOrder(s.Stage, stage) })
		open[stage] = setOf(func(s *step) bool { // the stages leave the order open
			return !isFront(stage) && !isFront(s.Stage) && !stagesOrder(stage, s.Stage) && !stagesOrder(s.Stage, stage)
		})
	}
	unknown := setOf(func(s *step) bool { return s.took == nil })
	uncertain := setOf((*step).uncertain)
	plain := setOf(func(s *step) bool { return s.Stage == stagePlain })

	// behind[i] is the steps that these edges already put after step i.
	behind := make([]big.Int, len(hooks))
	var want, earlier big.Int // earlier is the steps up to the one in turn
	order := func(i int, why reason) {
		want.And(&want, &earlier).And(&want, open[hooks[i].Stage]).SetBit(&want, i, 0)
		for want.AndNot(&want, &behind[i]).Sign() > 0 {
			t := want.BitLen() - 1
			want.SetBit(&want, t, 0)
			if p.add(hooks[i], hooks[t], why) {
				behind[i].SetBit(&behind[i], t, 1).Or(&behind[i], &behind[t])
			} else if why == dependency || hooks[i].Stage == hooks[t].Stage || hooks[i].uncertain() || hooks[t].uncertain() {
				p.drop(hooks[i], hooks[t], why)
			}
		}
	}
	for i, s := range hooks {
		earlier.SetBit(&earlier, i, 1)
		if s.took == nil {
			continue
		}
		want.Set(s.took)
		order(i, dependency)
		// Of the dependencies that the stages overrule, report the nearest.
		for want.And(s.took, overruled[s.Stage]); want.Sign() > 0; {
			t := hooks[want.BitLen()-1]
			if want.AndNot(&want, t.took); t.took != s.took && !slices.Contains(s.Before, t.Name) && !slices.Contains(t.After, s.Name) {
				p.drop(s, t, dependency)
			}
		}
	}
	earlier.SetInt64(0)
	for i, s := range hooks {
		earlier.SetBit(&earlier, i, 1)
		switch {
		case s.independent():
			want.Set(uncertain) // Its constructor may have taken these.
		case s.took == nil:
			want.SetInt64(-1)
		case s.Stage == stagePlain:
			want.Or(unknown, plain)
		default:
			want.Set(unknown)
		}
		order(i, construction)
	}
	// A step from an fx.Invoke cannot be used by an independent one, but may use
	// it, so their order need not change with the order of the app's modules.
	for _, stage := range stages {
		if !isFront(stage) {
			p.join(p.where(func(s *step) bool { return s.Stage == stage && s.took == nil && !s.independent() }),
				p.where(func(s *step) bool { return s.Stage == stage && s.independent() }), construction, false)
		}
	}
}
