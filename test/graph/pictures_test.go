// Package graph holds what scaffold draws, and the deployment files that it
// writes, to the programs that read them. .ci/tools installs those.
package graph

import (
	"encoding/xml"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/plan/check"
	"github.com/lastcall/lastcall/internal/plan/draw"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/lifecycle"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tools(t *testing.T) string {
	dir := os.Getenv("SCAFFOLD_TEST_TOOLS")
	if dir == "" {
		t.Skip(`needs Chromium, Graphviz and the validators; run ". .ci/tools" first`)
	}
	return dir
}

func output(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(cmd.Environ(), "NODE_PATH="+filepath.Join(tools(t), "node_modules"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%.4000s", cmd, err, out)
	}
	return string(out)
}

const hostile = `</svg><script>alert(1)</script>"];\n*&amp;` + "`"

// hundred has steps side by side, a long chain, edges that skip stages, and a hostile name.
func hundred() *plan.Order {
	var c *lifecycle.Container
	fx.New(fx.NopLogger, lifecycle.Module(), fx.Populate(&c), fx.Invoke(func(c *lifecycle.Container, lc fx.Lifecycle) {
		add := func(n int, stage lifecycle.Stage) {
			for i := range n {
				c.Append(lifecycle.Hook{Name: fmt.Sprint(stage, ".", i), Stage: stage, Independent: true})
			}
		}
		add(2, lifecycle.Registry)
		add(2, lifecycle.Server)
		add(20, lifecycle.Consumer)
		add(15, lifecycle.Worker)
		add(18, lifecycle.Client)
		add(10, lifecycle.Store)
		for range 30 {
			lc.Append(fx.StopHook(func() {}))
		}
		c.Append(lifecycle.Hook{Name: "early", Stage: lifecycle.Store, Before: []string{"worker.3"}, Independent: true})
		c.Append(lifecycle.Hook{Name: hostile, Stage: lifecycle.Monitor})
	}))
	return must(plan.New(must(c.Plan())))
}

// Run with -artifacts to keep the screenshots.
func TestEveryFormatIsAcceptedAndShowsEveryStep(t *testing.T) {
	t.Parallel()
	stop := &lifecycle.Report{Cause: "SIGTERM", Duration: 21 * time.Second, Timeout: 25 * time.Second, Steps: []lifecycle.StepReport{
		{Name: "wait", Stage: plan.Wait, Duration: 3 * time.Second, Outcome: lifecycle.OK},
		{Name: "pool.biz", Stage: lifecycle.Worker, Start: 3 * time.Second, Duration: 15 * time.Second, Outcome: lifecycle.Forced, Abandoned: 2, Error: hostile},
	}}
	for name, c := range map[string]struct {
		order  *plan.Order
		report *lifecycle.Report
	}{
		"example": {must(plan.Read("../../generated-example/stop-plan.json")), stop},
		"hundred": {hundred(), nil},
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := check.Subject{Order: c.order, Name: name, Grace: 30 * time.Second, PreStop: 2 * time.Second}, t.ArtifactDir()
			for _, svg := range []string{draw.SVG(s), draw.StopSVG(s, *stop)} {
				if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil {
					t.Error(err)
				}
			}
			must(0, change.Files{
				"page.html": must(draw.HTML(s, c.report)), "plan.mmd": draw.Mermaid(s.Order), "plan.dot": draw.DOT(s),
			}.Write(dir))
			tools(t)
			output(t, dir, "dot", "-Tpng", "-O", "plan.dot")
			for format, drawn := range map[string]string{
				"text":    draw.Text(s),
				"dot":     html.UnescapeString(output(t, dir, "dot", "-Tsvg", "plan.dot")),
				"mermaid": output(t, ".", "node", "testdata/browse.cjs", must(exec.LookPath("chromium")), dir),
			} {
				for _, step := range s.Steps {
					if !strings.Contains(strings.ReplaceAll(drawn, "\u2060", ""), step.Name+" ") {
						t.Errorf("%s does not show %s", format, step.Name)
					}
				}
			}
		})
	}
}
