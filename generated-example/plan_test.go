package main

import (
	"testing"

	"github.com/lastcall/lastcall/lifecycle/lifecycletest"
)

// The plan is committed so that a change to the stop order shows in review.
func TestTheCommittedPlanIsCurrent(t *testing.T) {
	lifecycletest.RequirePlan(t, "stop-plan.json", options())
}
