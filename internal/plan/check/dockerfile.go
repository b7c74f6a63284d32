package check

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

// An entry is what an image runs. The zero value is nothing.
type entry struct {
	line int
	text string
}

type stage struct{ entryPoint, cmd entry }

// dockerfile checks what the last stage runs.
func (r *review) dockerfile(file, text string) {
	var (
		current = new(stage)
		named   = map[string]*stage{}
		words   []string
		first   int
	)
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if len(words) == 0 {
			first = i + 1
		}
		line, continues := strings.CutSuffix(line, `\`)
		words = append(words, strings.Fields(line)...)
		if continues {
			continue
		}
		switch rest := strings.Join(words[1:], " "); strings.ToUpper(words[0]) {
		case "FROM":
			current = newStage(strings.Fields(strings.ToLower(rest)), named)
		case "ENTRYPOINT":
			current.entryPoint = entry{first, rest}
		case "CMD":
			current.cmd = entry{first, rest}
		}
		words = nil
	}
	runs := current.entryPoint
	if runs.text == "" || runs.text == "[]" {
		runs = current.cmd
	}
	if runs.underShell() {
		r.find(at(file, runs.line), `Use the exec form, as in ENTRYPOINT ["/service"], or begin the command with exec.`,
			"The entry point runs under a shell, which keeps SIGTERM from the process.")
	}
}

// newStage inherits from an earlier stage, if its FROM names one.
func newStage(args []string, named map[string]*stage) *stage {
	args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--") })
	s := new(stage)
	if len(args) > 0 && named[args[0]] != nil {
		*s = *named[args[0]]
	}
	if len(args) == 3 {
		named[args[2]] = s
	}
	return s
}

// handsOver matches a script whose last command takes the shell's place.
var handsOver = regexp.MustCompile(`(^|;|&&)\s*(\w+=\S*\s+)*exec\s[^;|]*$`)

func (e entry) underShell() bool {
	var args []string
	if json.Unmarshal([]byte(e.text), &args) != nil {
		return e.text != "" && !handsOver.MatchString(e.text)
	}
	shell := len(args) > 2 && slices.Contains([]string{"sh", "bash", "ash", "dash"}, path.Base(args[0]))
	return shell && strings.HasPrefix(args[1], "-") && strings.HasSuffix(args[1], "c") && !handsOver.MatchString(args[2])
}
