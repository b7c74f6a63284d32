package lifecycle_test

import (
	"runtime"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
)

func TestTheHeapFloorHoldsUnlessTheCollectorIsTuned(t *testing.T) {
	const floor = 256 << 20
	t.Setenv("GOMEMLIMIT", "")
	for _, tuning := range []string{"100", ""} {
		t.Setenv("GOGC", tuning)
		app := fx.New(fx.NopLogger, lifecycle.HeapFloor(floor), lifecycle.Module())
		runtime.GC()
		var heap runtime.MemStats
		runtime.ReadMemStats(&heap)
		if err := app.Err(); err != nil || heap.HeapAlloc >= floor != (tuning == "") {
			t.Errorf("with GOGC=%s, the heap has %d bytes: %v", tuning, heap.HeapAlloc, err)
		}
	}
}
