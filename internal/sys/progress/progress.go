// Package progress shows that a long step is moving.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"
)

// width keeps a redrawn line from wrapping on a narrow terminal.
const width = 79

// Step runs do and reports on it to w. Through note, do says what it is busy
// with. On a terminal one line is redrawn; elsewhere a line is added now and then.
func Step(w io.Writer, title string, do func(note func(string)) error) error {
	var latest atomic.Value
	latest.Store("")
	result := make(chan error)
	began := time.Now()
	go func() { result <- do(func(s string) { latest.Store(s) }) }()

	erase, end, every := "", "\n", 10*time.Second
	if isTerminal(w) {
		erase, end, every = "\r\x1b[K", "", 100*time.Millisecond
	}
	fmt.Fprintf(w, "%s ...%s", title, end)
	tick := time.NewTicker(every)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			line := fmt.Sprintf("%s ... %.0fs %s", title, time.Since(began).Seconds(), latest.Load())
			fmt.Fprintf(w, "%s%.*s%s", erase, width, line, end)
		case err := <-result:
			outcome := "done"
			if err != nil {
				outcome = "not done"
			}
			fmt.Fprintf(w, "%s%s ... %s (%.1fs)\n", erase, title, outcome, time.Since(began).Seconds())
			return err
		}
	}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
