package main

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/lastcall/lastcall/lifecycle"
	"go.uber.org/fx"
)

// The plan is committed so that a change to the stop order shows in review.
func TestTheCommittedPlanIsCurrent(t *testing.T) {
	var container *lifecycle.Container
	if err := fx.New(options(), fx.Populate(&container)).Err(); err != nil {
		t.Fatal(err)
	}
	plan, err := container.Plan()
	if err != nil {
		t.Fatal(err)
	}
	for i := range plan.Steps {
		plan.Steps[i].Source = "" // a line that moves is no change
	}

	var committed lifecycle.Plan
	data, err := os.ReadFile("stop-plan.json")
	if err == nil {
		err = json.Unmarshal(data, &committed)
	}
	if err != nil {
		t.Error(err)
	}
	if !reflect.DeepEqual(plan, committed) {
		t.Error(`stop-plan.json is stale. "scaffold graph --diff stop-plan.json" says how, and "scaffold graph --update" refreshes it.`)
	}
}
