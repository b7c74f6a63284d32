package workerpool

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Config is the "pool.NAME" section of the settings.
type Config struct {
	// Core is how many workers stay when there is nothing to do.
	Core int `yaml:"core"`
	// Max is how many tasks run at once. The pool grows to it before it queues.
	Max int `yaml:"max"`
	// Queue is how many more tasks may wait. It may be 0.
	Queue    int      `yaml:"queue"`
	WhenFull WhenFull `yaml:"when_full"`
	// StopTimeout forces the pool this long after its turn to stop has come.
	// With 0, only the service's deadline does.
	StopTimeout time.Duration `yaml:"stop_timeout"`
}

// WhenFull says what [Pool.Submit] does when the workers and the queue are full.
type WhenFull string

// The choices for a full pool.
const (
	Block  WhenFull = "block"  // wait for room, or for the context to end
	Reject WhenFull = "reject" // return ErrFull
	Caller WhenFull = "caller" // run the task in the goroutine that submits it
)

// UnmarshalText accepts any letter case.
func (w *WhenFull) UnmarshalText(text []byte) error {
	*w = WhenFull(strings.ToLower(strings.TrimSpace(string(text))))
	return nil
}

func defaultConfig() Config {
	return Config{Core: 1, Max: 64, Queue: 256, WhenFull: Block}
}

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	switch {
	case c.Max < 1:
		return fmt.Errorf("max is %d; it must be at least 1", c.Max)
	case c.Core < 0 || c.Queue < 0 || c.StopTimeout < 0:
		return errors.New("core, queue and stop_timeout cannot be negative")
	case c.Core > c.Max:
		return fmt.Errorf("core (%d) is above max (%d); change one of them", c.Core, c.Max)
	case c.WhenFull != Block && c.WhenFull != Reject && c.WhenFull != Caller:
		return fmt.Errorf("when_full is %q; use block, reject or caller", c.WhenFull)
	}
	return nil
}
