package entry

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A script is text for a shell.
type script struct {
	name     string // "" for the argument of -c
	text     string
	args     []string
	replaced bool // a lone command takes the shell's place
}

// A call is one simple command of a script.
type call struct {
	words []string
	// exec says that it takes the shell's place, and last that the script may end with it.
	exec, last bool
	background bool
	passesArgs bool // it is the script's own arguments, as in exec "$@"
}

func (im Image) script(s script, depth int) Verdict {
	file, err := syntax.NewParser().Parse(strings.NewReader(s.text), s.name)
	if err != nil {
		return Verdict{Unclear: fmt.Sprintf("Its shell text could not be read: %v.", err)}
	}
	r := reader{args: s.args, vars: map[string]string{}}
	maps.Copy(r.vars, im.Env)
	r.statements(file.Stmts, position{last: true, own: true})
	if len(r.calls) == 1 && s.replaced && len(file.Stmts) == 1 && isLone(file.Stmts[0]) {
		r.calls[0].exec = true
	}

	ours := slices.DeleteFunc(slices.Clone(r.calls), func(c call) bool {
		command := unwrap(c.words)
		return len(command) == 0 || !c.passesArgs && !im.IsService(command[0])
	})
	// An earlier call in the foreground, such as "service migrate", is over before the service begins.
	ours = slices.DeleteFunc(ours, func(c call) bool {
		return !c.exec && !c.last && !c.background && slices.ContainsFunc(r.calls, func(c call) bool { return c.exec })
	})
	sure := len(ours) > 0
	if !sure {
		ours = slices.DeleteFunc(slices.Clone(r.calls), func(c call) bool { return !c.last && !c.exec })
	}
	if len(ours) == 0 {
		return Verdict{}
	}
	chosen := ours[len(ours)-1]
	for _, c := range ours {
		if c.exec {
			chosen = c
		}
	}
	// An exec in one branch does nothing for another that ends in the service.
	for _, c := range ours {
		if sure && c.last && !c.exec && !slices.ContainsFunc(c.words[1:], IsChore) {
			chosen = c
		}
	}
	verdict := im.follow(chosen.words, depth+1)
	switch forwards := r.traps(); {
	case chosen.exec:
	case chosen.background && forwards && r.waitsForTheEnd():
	case forwards && slices.ContainsFunc(r.calls, func(c call) bool { return c.background }):
		verdict.Unclear = "A shell catches SIGTERM for the service, and may end before the service has stopped."
	case s.name == "":
		verdict.Lost, verdict.Unclear = "The entry point runs under a shell, which keeps SIGTERM from the process.", ""
	case sure:
		verdict.Lost, verdict.Unclear = fmt.Sprintf("The script %s runs the service without exec, so its shell keeps SIGTERM from the process.", s.name), ""
	default:
		verdict.Unclear = fmt.Sprintf("The script %s does not end in exec, and does not show where it runs the service.", s.name)
	}
	return verdict
}

func isLone(s *syntax.Stmt) bool {
	_, simple := s.Cmd.(*syntax.CallExpr)
	return simple && !s.Background && len(s.Redirs) == 0
}

// A reader lists a script's calls in order.
type reader struct {
	args     []string
	vars     map[string]string
	calls    []call
	handlers []string          // of SIGTERM
	declared map[string]string // the text of each function
}

type position struct {
	last, background bool
	own              bool // it runs in the script's own process
}

func (r *reader) statements(list []*syntax.Stmt, at position) {
	for i, s := range list {
		r.statement(s, position{last: at.last && i == len(list)-1, background: at.background, own: at.own})
	}
}

func (r *reader) statement(s *syntax.Stmt, at position) {
	if s.Background {
		at.background, at.own = true, false
	}
	early := position{background: at.background, own: at.own}
	switch cmd := s.Cmd.(type) {
	case *syntax.CallExpr:
		r.call(cmd, at)
	case *syntax.DeclClause:
		r.assign(cmd.Args)
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
			at.own = false
			early = at
		}
		r.statement(cmd.X, early)
		r.statement(cmd.Y, at)
	case *syntax.Block:
		r.statements(cmd.Stmts, at)
	case *syntax.Subshell:
		at.own = false
		r.statements(cmd.Stmts, at)
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			r.statements(cmd.Then, at)
		}
	case *syntax.CaseClause:
		for _, item := range cmd.Items {
			r.statements(item.Stmts, at)
		}
	case *syntax.WhileClause:
		r.statements(slices.Concat(cmd.Cond, cmd.Do), early)
	case *syntax.ForClause:
		r.statements(cmd.Do, early)
	case *syntax.FuncDecl:
		if r.declared == nil {
			r.declared = map[string]string{}
		}
		r.declared[cmd.Name.Value] = textOf(cmd.Body)
		r.statement(cmd.Body, early)
	}
}

var allArgs = regexp.MustCompile(`^"?\$\{?[@*]\}?"?$`)

func (r *reader) call(cmd *syntax.CallExpr, at position) {
	c := call{last: at.last, background: at.background}
	for _, word := range cmd.Args {
		if allArgs.MatchString(textOf(word)) {
			c.passesArgs = len(unwrap(c.words)) == 0
			c.words = append(c.words, r.args...)
		} else {
			c.words = append(c.words, r.expand(word)...)
		}
	}
	if len(c.words) > 1 && c.words[0] == "eval" {
		c.words, c.passesArgs = c.words[1:], c.passesArgs || len(cmd.Args) <= 3 && allArgs.MatchString(textOf(cmd.Args[len(cmd.Args)-1]))
	}
	switch {
	case len(c.words) == 0:
		r.assign(cmd.Assigns)
	case c.words[0] == "trap" && len(c.words) > 2:
		if slices.ContainsFunc(c.words[2:], func(signal string) bool { return strings.HasSuffix(strings.ToUpper(signal), "TERM") || signal == "15" }) {
			r.handlers = append(r.handlers, c.words[1])
		}
	case len(c.words) > 1 || c.words[0] != "exec": // a bare exec only redirects
		c.exec = c.words[0] == "exec" && at.own
		r.calls = append(r.calls, c)
	}
}

func (r *reader) assign(assignments []*syntax.Assign) {
	for _, a := range assignments {
		if a.Name != nil && a.Value != nil {
			r.vars[a.Name.Value] = strings.Join(r.expand(a.Value), " ")
		}
	}
}

// expand returns a word as it is written if its value is not known.
func (r *reader) expand(word *syntax.Word) []string {
	fields, err := expand.Fields(&expand.Config{Env: expand.FuncEnviron(func(name string) string { return r.vars[name] })}, word)
	if err != nil || strings.Join(fields, "") == "" {
		return []string{textOf(word)}
	}
	return fields
}

func textOf(n syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter().Print(&text, n) // it writes to memory
	return text.String()
}

// handler returns the text that runs on SIGTERM, with that of the functions that it names.
func (r *reader) handler() string {
	text := strings.Join(r.handlers, "\n")
	for name, body := range r.declared {
		if strings.Contains(strings.Join(r.handlers, "\n"), name) {
			text += "\n" + body
		}
	}
	return text
}

func (r *reader) traps() bool { return strings.Contains(r.handler(), "kill") }

// waitsForTheEnd reports whether the script waits once more after a signal has cut its wait short.
func (r *reader) waitsForTheEnd() bool {
	waits := slices.DeleteFunc(slices.Clone(r.calls), func(c call) bool { return path.Base(c.words[0]) != "wait" })
	return len(waits) > 1 || strings.Contains(r.handler(), "wait")
}
