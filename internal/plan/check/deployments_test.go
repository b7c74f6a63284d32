package check_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/lastcall/lastcall/internal/deploy"
	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/plan/check"
	"github.com/lastcall/lastcall/internal/plan/draw"
	"github.com/lastcall/lastcall/internal/source/change"
)

// Each directory of an archive is a service named svc, with a deadline of 25 s. Its file "want"
// has a pattern for each remark, in order, and so is empty if there is to be none.
func TestDeploymentFilesAreJudgedAsTheirOwnToolsWould(t *testing.T) {
	t.Setenv("GRACE", "1s") // the reviewer's shell has no say
	order := planOf(t, hooks(server))
	archives, _ := filepath.Glob("testdata/*.txtar")
	if len(archives) == 0 {
		t.Fatal("no archives")
	}
	for _, name := range archives {
		archive, err := txtar.ParseFile(name)
		if err != nil {
			t.Fatal(err)
		}
		cases := map[string]change.Files{}
		for _, f := range archive.Files {
			dir, file, _ := strings.Cut(f.Name, "/")
			if cases[dir] == nil {
				cases[dir] = change.Files{}
			}
			cases[dir][file] = string(f.Data)
		}
		for name, files := range cases {
			t.Run(name, func(t *testing.T) {
				judge(t, order, files, func(text string) string { return text })
				judge(t, order, files, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") })
			})
		}
	}
}

func judge(t *testing.T, order *plan.Order, files change.Files, save func(string) string) {
	dir, saved := t.TempDir(), change.Files{}
	for name, text := range files {
		saved[name] = save(text)
	}
	if err := saved.Write(dir); err != nil {
		t.Fatal(err)
	}
	wanted := deploy.Service{Dir: dir, Names: []string{"svc"}, Main: "cmd/svc"}
	if data, err := os.ReadFile(filepath.Join(dir, "rendered")); err == nil {
		wanted.Manifests = []deploy.File{{Name: "rendered", Data: data}}
	}
	got := check.Run(check.Service{Inspection: plan.Inspection{Order: order}, Deployment: deploy.Read(t.Context(), wanted)}).Remarks
	want, has := files["want"]
	if !has || len(got) != strings.Count(want, "\n") {
		t.Fatalf("got:\n%swant:\n%s", draw.Remarks(got), want)
	}
	for i, r := range got {
		if pattern := strings.Split(want, "\n")[i]; !regexp.MustCompile(pattern).MatchString(draw.Remarks([]check.Remark{r})) {
			t.Errorf("got:\n%swant:\n%s", draw.Remarks(got), want)
		}
	}
}
