// Package entry follows a container's command through inits, wrappers and shells, to
// learn which program it runs and whether the stop signal gets there.
package entry

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// An Image is what is known of the place where a command runs.
type Image struct {
	Env map[string]string
	// Script returns the text of the script with that path in the image, if it is known.
	Script func(path string) (text string, ok bool)
	// IsService reports whether a program is the service.
	IsService func(program string) bool
	// Busybox says that sh is BusyBox's.
	Busybox bool
}

// A Verdict is where a command leads. With neither Lost nor Unclear, the signal arrives.
type Verdict struct {
	Command []string // what runs in the end
	Lost    string   // why the program does not get to stop, as a sentence
	Unclear string   // why that cannot be told
}

// wrappers pass the signal on or take their command's place. Each has its flags
// that take a value, and the number of further words before the command.
var wrappers = map[string]struct {
	valued   string
	operands int
}{
	"tini": {"-p -e", 0}, "tini-static": {"-p -e", 0}, "docker-init": {"-p -e", 0}, "dumb-init": {"-r --rewrite", 0}, "catatonit": {},
	"env": {"-u -C", 0}, "nice": {"-n", 0}, "nohup": {}, "stdbuf": {"-i -o -e", 0}, "command": {}, "exec": {"-a", 0}, "chpst": {"-u -U -e", 0},
	"gosu": {"", 1}, "su-exec": {"", 1}, "setuidgid": {"", 1}, "s6-setuidgid": {"", 1}, "timeout": {"-s -k", 1}, "setpriv": {"--reuid --regid", 0},
	"busybox": {},
}

var (
	shells = []string{"sh", "bash", "ash", "dash", "zsh", "ksh"}
	// managers run programs by rules of their own.
	managers = []string{"supervisord", "s6-svscan", "runsvdir", "init", "sudo", "make", "air", "reflex", "CompileDaemon", "dlv", "nodemon", "dockerize"}
)

// IsChore reports whether a subcommand or a program is for a job that ends, such as a migration.
var IsChore = regexp.MustCompile(`(?i)migrat|seed|^-*(init|setup|version|help|backup|restore|test|lint)$`).MatchString

// maxDepth ends a script that runs itself.
const maxDepth = 10

// Follow returns where a command leads.
func (im Image) Follow(command []string) Verdict { return im.follow(command, 0) }

func (im Image) follow(command []string, depth int) Verdict {
	command = unwrap(command)
	if len(command) == 0 || depth > maxDepth {
		return Verdict{}
	}
	name := path.Base(command[0])
	text, isScript := im.Script(command[0])
	switch {
	case slices.Contains(shells, name):
		return im.shell(name, command[1:], depth)
	case isScript && !isShellScript(name, text):
		return Verdict{Unclear: fmt.Sprintf("The script %s is in a language that is not read.", name)}
	case isScript:
		return im.script(script{name: name, text: text, args: command[1:]}, depth)
	case im.IsService(command[0]):
	case name == "go" && slices.Contains(command, "run"):
		return Verdict{Lost: `The service runs under "go run", which keeps SIGTERM from the process.`}
	case name == "runuser" || name == "su" && !im.Busybox:
		return Verdict{Lost: fmt.Sprintf("The service runs under %s, which kills it 2 s after SIGTERM; gosu and setpriv do not.", name)}
	case slices.Contains(managers, name):
		return Verdict{Unclear: fmt.Sprintf("The service runs under %s, which may not pass SIGTERM on and wait.", name)}
	case path.Ext(name) == ".sh" || strings.Contains(name, "entrypoint"):
		return Verdict{Unclear: fmt.Sprintf("The script %s was not found among the service's files.", name)}
	}
	return Verdict{Command: command}
}

// unwrap returns the command that the wrappers at its front run.
func unwrap(command []string) []string {
	for len(command) > 0 {
		wrapper, ok := wrappers[path.Base(command[0])]
		if !ok {
			break
		}
		for command = command[1:]; len(command) > 0 && (strings.HasPrefix(command[0], "-") || strings.Contains(command[0], "=")); command = command[1:] {
			if slices.Contains(strings.Fields(wrapper.valued), command[0]) && len(command) > 1 {
				command = command[1:]
			}
		}
		command = command[min(wrapper.operands, len(command)):]
	}
	return command
}

func isShellScript(name, text string) bool {
	line, _, _ := strings.Cut(text, "\n")
	interpreter, marked := strings.CutPrefix(line, "#!")
	words := unwrap(strings.Fields(interpreter))
	return marked && len(words) > 0 && slices.Contains(shells, path.Base(words[0])) || !marked && path.Ext(name) == ".sh"
}

// shell follows the arguments of a shell: its flags, and then a command's text or a script's path.
func (im Image) shell(name string, args []string, depth int) Verdict {
	inline := false
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		if flag := args[0]; !strings.HasPrefix(flag, "--") {
			inline = inline || strings.Contains(flag, "c")
			if strings.Contains(flag, "o") && len(args) > 1 { // as in -eo pipefail
				args = args[1:]
			}
		}
	}
	if len(args) == 0 {
		return Verdict{Command: []string{name}}
	}
	if inline {
		// bash and BusyBox let a lone command take their place. Debian's sh does not.
		replaced := name == "bash" || name == "ash" || name == "zsh" || im.Busybox
		return im.script(script{text: args[0], args: args[min(2, len(args)):], replaced: replaced}, depth)
	}
	text, ok := im.Script(args[0])
	if !ok {
		return Verdict{Unclear: fmt.Sprintf("The script %s was not found among the service's files.", path.Base(args[0]))}
	}
	return im.script(script{name: path.Base(args[0]), text: text, args: args[1:]}, depth)
}
