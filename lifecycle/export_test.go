package lifecycle

import (
	"os"
	"sync/atomic"
	"testing"
)

// FakeSignals keeps os/signal out of a test on fake time, and returns a way to
// signal the app that was started last.
func FakeSignals(t testing.TB) (send func(os.Signal)) {
	var target atomic.Value
	realNotify, realIgnore := notify, ignore
	notify, ignore = func(ch chan<- os.Signal, _ bool) { target.Store(ch) }, func(chan<- os.Signal) {}
	t.Cleanup(func() { notify, ignore = realNotify, realIgnore })
	return func(s os.Signal) { target.Load().(chan<- os.Signal) <- s }
}
