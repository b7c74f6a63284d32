package lifecycle

import (
	"errors"
	"fmt"
	"time"
)

// Config is the "shutdown" section of the settings.
type Config struct {
	// Timeout covers the whole stop, from the signal.
	Timeout time.Duration `yaml:"timeout"`
	Wait    WaitConfig    `yaml:"wait"`
	// OnHangup makes SIGHUP, which a closed terminal sends, a stop too. It is
	// off by default, since many apps take SIGHUP as a request to reload.
	OnHangup bool `yaml:"on_hangup"`
	// Report is a path to write the [Report] to, as JSON.
	Report string `yaml:"report"`
	// Summary is a path to write the report to as text of at most 4 KB, which
	// suits a Kubernetes termination message.
	Summary string `yaml:"summary"`
}

// WaitConfig says how long servers go on serving after deregistration: at
// least Min, then until every caller has left, and at most Max. A caller has
// left once it has been silent for Quiet and, if the service is in a registry,
// for far longer than its own gaps explain.
type WaitConfig struct {
	Min   time.Duration `yaml:"min" json:"min_ns"`
	Quiet time.Duration `yaml:"quiet" json:"quiet_ns"`
	Max   time.Duration `yaml:"max" json:"max_ns"`
}

// StartupConfig is the "startup" section of the settings.
type StartupConfig struct {
	// Timeout covers all OnStart hooks together.
	Timeout time.Duration `yaml:"timeout"`
}

// maxTimeout is the most that either timeout can be, and what fx's own limits
// are raised to.
const maxTimeout = 24 * time.Hour

func defaultConfig() Config {
	return Config{
		Timeout: 25 * time.Second,
		Wait:    WaitConfig{Min: 2 * time.Second, Quiet: time.Second, Max: 10 * time.Second},
	}
}

func defaultStartup() StartupConfig { return StartupConfig{Timeout: time.Minute} }

// Validate reports settings that cannot work.
func (c Config) Validate() error {
	switch w := c.Wait; {
	case min(w.Min, w.Quiet, w.Max) < 0:
		return errors.New("wait.min, wait.quiet and wait.max cannot be negative")
	case w.Min > w.Max:
		return fmt.Errorf("wait.min (%s) is above wait.max (%s); change one of them", w.Min, w.Max)
	}
	return checkTimeout(c.Timeout)
}

// Validate reports settings that cannot work.
func (c StartupConfig) Validate() error {
	return checkTimeout(c.Timeout)
}

func checkTimeout(d time.Duration) error {
	if d <= 0 || d > maxTimeout {
		return fmt.Errorf("timeout is %s; it must be above 0 and at most 24h", d)
	}
	return nil
}
