package lifecycle

import (
	"os"

	"go.uber.org/fx"
)

// HeapFloor has the garbage collector count that many more bytes as in use. Go collects whenever the heap has doubled, so a service
// that holds only a few megabytes collects dozens of times a second under load. It costs up to that much memory, and does nothing
// if GOGC or GOMEMLIMIT is set.
func HeapFloor(bytes int) fx.Option {
	return fx.Invoke(func(c *Container) {
		if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
			c.ballast = make([]byte, bytes) // never written, so it takes no pages itself
		}
	})
}
