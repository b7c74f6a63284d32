package app

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/plan"
)

// A Failure says why an app that was run gave no plan.
type Failure struct {
	text string
	// Cause is the line of its output that tells most, and Place where in its code it failed. Each may be "".
	Cause, Place string
	// InSettings says that the library has refused its settings.
	InSettings bool

	mayLackVariables bool
}

func (f *Failure) Error() string { return f.text }

// gormRecipe is also in the manual's page on sqldb, where a test compiles it.
const gormRecipe = `
gorm.Open connects unless it is told not to. Give it the *sql.DB of "scaffold add sql", which is checked at the start, and:
  gorm.Open(postgres.New(postgres.Config{Conn: db}), &gorm.Config{DisableAutomaticPing: true})
  gorm.Open(mysql.New(mysql.Config{Conn: db, SkipInitializeWithVersion: true}), &gorm.Config{DisableAutomaticPing: true})
AutoMigrate belongs in an OnStart hook`

var (
	// settingsError matches what the library says of settings that it cannot read, or a stop that they do not fit.
	settingsError = regexp.MustCompile(`(?m)(unknown setting |setting \S+ (\(|is given twice)|settings (in )?\S+: |the stop does not fit|lifecycle\.Assign\().*$`)
	noSuchHost    = regexp.MustCompile(`lookup ([\w.-]+)`)
)

// explain takes the directory of the run's files, whose name means nothing to the user.
func (in *Inspector) explain(r *run, dir string) *Failure {
	r.output.data = bytes.ReplaceAll(r.output.data, []byte(dir+string(filepath.Separator)), nil)
	f := new(Failure)
	var function string
	if i := bytes.Index(r.output.data, []byte("\ngoroutine 1 [")); i >= 0 { // a panic's stack is mostly fx's own
		function, f.Place = in.ownFrame(string(r.output.data[i:]))
		r.output.data = bytes.TrimSpace(r.output.data[:i])
		if f.Place != "" {
			r.output.data = fmt.Appendf(r.output.data, " (%s, %s)", function, f.Place)
		}
	}
	lines := strings.Split(strings.TrimSpace(string(r.output.data)), "\n")
	f.Cause = lines[len(lines)-1]
	if m := noSuchHost.FindSubmatch(r.output.data); m != nil && len(r.attempts) == 0 {
		r.attempts = []plan.Attempt{{Addr: "the host " + string(m[1]), Function: function, Place: f.Place}}
	}
	serves := slices.IndexFunc(r.attempts, func(a plan.Attempt) bool { return a.Serves })
	connects := slices.IndexFunc(r.attempts, func(a plan.Attempt) bool { return !a.Serves })
	tell := func(i int) string {
		if f.Place = r.attempts[i].Place; f.Place != "" {
			return fmt.Sprintf("%s (%s)", r.attempts[i], f.Place)
		}
		return r.attempts[i].String()
	}
	switch refused := settingsError.Find(r.output.data); {
	case bytes.Contains(r.output.data, []byte("unknown setting LASTCALL_PLAN ")):
		f.text = `has a version of the library that cannot give its plan; run "scaffold upgrade"`
		r.output.data = nil
	case refused != nil:
		f.Cause, f.InSettings = strings.TrimSpace(string(refused)), true
		f.text = fmt.Sprintf("failed before it had a plan (%v)", r.exit)
	case serves >= 0 && (connects < 0 || r.limit > 0 && !r.attempts[connects].InConstructor):
		f.text = fmt.Sprintf("does not reach the start of its fx app: %s outside any hook, where no stop can drain it. Nothing was served. "+
			"Serve from an OnStart hook, and call the app's Run", tell(serves))
		r.output.data = nil
	case connects >= 0:
		f.text = fmt.Sprintf("needs a server before its start: %s. Move that to an OnStart hook", tell(connects))
		if !in.Connect {
			f.text += ", or let it connect with --connect"
		}
		if slices.Contains(in.deps, "gorm.io/gorm") {
			f.text += "." + gormRecipe
		}
		f.mayLackVariables = in.Connect
	case r.limit > 0:
		f.text = fmt.Sprintf("did not reach its start in %s; if a constructor or an invoked function waits for something, move that to OnStart, or else raise --timeout", r.limit)
	case r.exit != nil && len(r.output.data) == 0:
		f.text, f.mayLackVariables = fmt.Sprintf("failed before it had a plan (%v) and printed nothing; fx.NopLogger would hide the reason", r.exit), true
	case r.exit != nil:
		f.text, f.mayLackVariables = fmt.Sprintf("failed before it had a plan (%v)", r.exit), true
	default:
		f.text, f.mayLackVariables = `ended without starting its fx app; if that takes arguments, give them as in "scaffold graph -- serve"`, true
	}
	f.text = in.Name + " " + f.text + r.output.String()
	return f
}

// tail keeps the end of a program's output.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	const most = 64 << 10
	t.data = append(t.data, p...)
	t.data = t.data[max(len(t.data)-most, 0):]
	return len(p), nil
}

// String reads on from an error's message.
func (t *tail) String() string {
	const most = 30
	if len(t.data) == 0 {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(string(t.data)), "\n")
	return ". Its output ends:\n  " + strings.Join(lines[max(len(lines)-most, 0):], "\n  ")
}
