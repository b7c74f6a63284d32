package client_test

import (
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/apptest"
)

func TestAProviderDoesNotWaitForOurClientHoweverRarelyItCalls(t *testing.T) {
	t.Parallel()
	for method, step := range protocols {
		b := apptest.Start(t, provider(answer("b")), fx.Invoke(func(c *lifecycle.Container) {
			c.Append(lifecycle.Hook{Name: "registry", Stage: lifecycle.Registry})
		}))
		_, c := startCaller(t, fixed(addr(b, step)))
		c.tally(t, method, 1)
		report, err := b.Halt()
		if err != nil || len(report.Callers) != 1 || report.Callers[0].State != lifecycle.CallerLeft {
			t.Errorf("%s: the callers are %+v; the stop: %v", method, report.Callers, err)
		}
	}
}
