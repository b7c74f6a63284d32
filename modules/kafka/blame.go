package kafka

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Permanent marks a handler's error as one that no retry can mend, such as a
// message that cannot be parsed. The message goes to the dead-letter topic at once.
// Without such a topic it is retried like any other, since nothing is ever dropped.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

const (
	// A message is bad once it has had this many strikes, over at least strikeSpan.
	// See [evidence] for what a strike is.
	strikes    = 3
	strikeSpan = 10 * time.Second
	// strikePause is the longest pause after a strike, so that the verdict comes soon.
	strikePause = 3 * time.Second
)

// blame returns why the message is a dead letter, or "" if it is to be tried again.
func (c ConsumerConfig) blame(f failures, cause error) string {
	_, permanent := errors.AsType[permanentError](cause)
	switch {
	case permanent:
		return "its error is permanent"
	case c.Attempts != unlimited && f.attempts >= c.Attempts:
		return fmt.Sprintf("it has failed %d times", f.attempts)
	case c.Attempts != unlimited:
		return ""
	case f.struck && f.strikes >= strikes && time.Since(f.firstStrike) >= strikeSpan:
		return "it keeps failing while others succeed"
	case time.Since(f.since) >= c.DeadLetterAfter:
		return fmt.Sprint("it has failed for ", c.DeadLetterAfter)
	}
	return ""
}

// pauseAfter is the time until the next attempt.
func (c ConsumerConfig) pauseAfter(f failures) time.Duration {
	longest := c.MaxBackoff
	if f.struck && c.DeadLetterTopic != "" && c.Attempts == unlimited && time.Since(f.firstStrike) < strikeSpan {
		longest = min(longest, max(c.Backoff, strikePause))
	}
	return time.Duration(min(math.Ldexp(float64(c.Backoff), f.attempts-1), float64(longest)))
}
