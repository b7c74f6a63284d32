//go:build unix

package run_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// Each block is commands to run, or the file that the text before it names.
func TestTheTutorialCanBeFollowed(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir, script := t.TempDir(), "set -e\n"
	blocks := regexp.MustCompile("(?s)(?:Make this `([^`]+)`[^`]*)?```\\w+\n(.*?)```")
	for _, m := range blocks.FindAllStringSubmatch(shell.Read(t, shell.Checkout, "docs/tutorial.md"), -1) {
		if m[1] == "" {
			script += m[2]
		} else {
			script += "cat > " + m[1] + " <<'END'\n" + m[2] + "END\n"
		}
	}
	cmd := shell.Command(dir, "sh", "-c", strings.Replace(script, "--blank", `--blank --runtime "$0"`, 1), shell.Checkout)
	out := shell.Succeed(t, shell.WithEnv(cmd, "PATH="+filepath.Dir(shell.Scaffold)+":"+os.Getenv("PATH")))
	shell.Match(t, out, "Passed", `(?m)^  requests +\d+ +\S+ +0 +0 .*by a fault`, "kill of replica")
	shell.Match(t, shell.Read(t, dir, "shipping/drill.html"), "kafka:cut while serving")
	dir = filepath.Join(dir, "shipping")
	shell.ReplaceIn(t, dir, "deploy/kubernetes.yaml", "terminationGracePeriodSeconds: 30", "terminationGracePeriodSeconds: 10")
	shell.Match(t, shell.Run(t, dir, "graph --check", 1), "10s")
}
