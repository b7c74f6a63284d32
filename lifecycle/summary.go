package lifecycle

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// maxSummary is what Kubernetes keeps of a termination message.
const maxSummary = 4096

func (r *Report) writeSummary(path string) error {
	if path == "" {
		return nil
	}
	return os.WriteFile(path, []byte(r.summary()), 0o644)
}

// summary is the report as text. What went wrong comes first, so that it is
// the last to be left out.
func (r *Report) summary() string {
	verdict := "clean stop"
	if !r.Clean() {
		verdict = "unclean stop"
	}
	text := fmt.Sprintf("%s in %s of %s (%s)\n", verdict, r.Duration.Round(time.Millisecond), r.Timeout.Round(time.Millisecond), r.Cause)
	if r.Error != "" {
		text += clip(r.Error, maxSummary/4) + "\n"
	}
	var bad, good []string
	for _, s := range r.Steps {
		if line := clip(s.summary(), maxSummary/10) + "\n"; s.Outcome == OK {
			good = append(good, line)
		} else {
			bad = append(bad, line)
		}
	}
	const lastLine = 32
	for i, line := range append(bad, good...) {
		if len(text)+len(line) > maxSummary-lastLine {
			return text + fmt.Sprintf("and %d more steps\n", len(r.Steps)-i)
		}
		text += line
	}
	return text
}

func (s StepReport) summary() string {
	line := fmt.Sprintf("%s: %s in %s", s.Name, s.Outcome, s.Duration.Round(time.Millisecond))
	if s.Finished > 0 {
		line += fmt.Sprintf(", %d finished", s.Finished)
	}
	if s.Failed > 0 {
		line += fmt.Sprintf(", %d failed", s.Failed)
	}
	if s.Abandoned > 0 {
		line += fmt.Sprintf(", %d abandoned", s.Abandoned)
	}
	for _, remark := range []string{s.Error, s.Note} {
		if remark != "" {
			line += ": " + remark
		}
	}
	return line
}

// clip makes one line of text, and cuts it after limit bytes.
func clip(text string, limit int) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
