//go:build unix

package add_test

import (
	"archive/zip"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

// newWithCopy generates a service that has a copy of the library.
func newWithCopy(t *testing.T, args string) string {
	dir := filepath.Join(t.TempDir(), "orders")
	shell.Run(t, shell.Checkout, "new "+dir+" "+args, 0)
	return dir
}

func TestAServiceOfTheFirstReleaseUpgradesAndPassesItsTestsAndTheDrill(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	stored, err := zip.OpenReader(filepath.Join(shell.Checkout, "test/formats/testdata/v1/service.zip"))
	shell.Must(t, err)
	defer stored.Close()
	dir := t.TempDir()
	shell.Must(t, os.CopyFS(dir, stored))
	shell.ReplaceIn(t, dir, "deploy/kubernetes.yaml", "replicas: 2", "replicas: 7")
	code := shell.Tree(t, filepath.Join(dir, "internal"))
	shell.Match(t, shell.Harmless(t, dir, "add jobs", 1), `another version; run "scaffold upgrade" first`)

	shell.Match(t, shell.Run(t, dir, "upgrade", 0), "zookeeper/module.go: removed",
		"shutdown.wait.max to 38s and shutdown.timeout to 65s.*terminationGracePeriodSeconds: 70", "now uses public", "shutdown.on_hangup", "scaffold add logging", "monitoring/alerts.yaml")
	shell.Match(t, shell.Read(t, dir, "deploy/kubernetes.yaml"), `(?s)replicas: 7.*prometheus.io/scrape.*parseTime=true.*/startz.*AlwaysAllow`)
	shell.Match(t, shell.Read(t, dir, "compose.yaml"), "parseTime=true", "CREATE_TOPICS")
	shell.Match(t, shell.Read(t, dir, "lastcall.yaml"), "parseTime=true", "work_time: 50ms", "max: 10s")
	if !maps.Equal(shell.Tree(t, filepath.Join(dir, "internal")), code) {
		t.Error("the service's code has changed")
	}
	shell.Match(t, shell.Harmless(t, dir, "upgrade", 0), "up to date")
	shell.Succeed(t, shell.Command(dir, "go", "test", "./..."))
	shell.Match(t, shell.Run(t, dir, shell.QuickDrill, 0), "Passed")
	shell.Match(t, shell.Run(t, dir, "add job nightly", 0), "Refreshed the plan")
	shell.Match(t, shell.Run(t, dir, "add logging telemetry http:internal", 0), "Refreshed the plan", `\+ +addr: ":8180"`)
}

func TestUpgradeMergesGeneratedFilesAndOverwritesNoEdit(t *testing.T) {
	t.Parallel()
	dir := shell.NewService(t, "--with", "http")
	fresh := shell.Tree(t, dir)
	shell.Match(t, shell.Harmless(t, dir, "upgrade", 0), "up to date", "has no copy")

	// The templates that wrote it had another image, probe and timeout.
	for _, older := range [][3]string{
		{"Dockerfile", "golang:1.26", "golang:1.25"}, {"deploy/kubernetes.yaml", "failureThreshold: 70", "failureThreshold: 30"}, {"lastcall.yaml", "timeout: 25s", "timeout: 20s"},
	} {
		shell.ReplaceIn(t, dir, older[0], older[1], older[2])
		shell.ReplaceIn(t, dir, "scaffold.base", older[1], older[2])
	}
	shell.Must(t, os.Remove(filepath.Join(dir, "compose.yaml")))
	shell.ReplaceIn(t, dir, "deploy/kubernetes.yaml", "replicas: 2", "replicas: 7")
	shell.ReplaceIn(t, dir, "Dockerfile", "golang:1.25", "mirror/golang:1.25")
	shell.Match(t, shell.Harmless(t, dir, "upgrade", 1), `edited Dockerfile(?s:.*)\+FROM golang:1.26`, "--keep-mine")

	shell.Match(t, shell.Harmless(t, dir, "upgrade --keep-mine --dry-run", 0), `(?m)^\+ +failureThreshold: 70`)
	shell.Run(t, dir, "upgrade --keep-mine", 0)
	delete(fresh, "compose.yaml")
	fresh["Dockerfile"] = strings.Replace(fresh["Dockerfile"], "golang:1.26", "mirror/golang:1.25", 1)
	fresh["deploy/kubernetes.yaml"] = strings.Replace(fresh["deploy/kubernetes.yaml"], "replicas: 2", "replicas: 7", 1)
	if !maps.Equal(shell.Tree(t, dir), fresh) {
		t.Error("the service is not a new one with the same edits")
	}
	shell.Match(t, shell.Harmless(t, dir, "upgrade", 0), "up to date")

	shell.ReplaceIn(t, dir, "scaffold.base", "version 1", "version 2")
	shell.Match(t, shell.Harmless(t, dir, "upgrade", 1), "reads version 1")
	for _, name := range []string{"scaffold.base", "scaffold.json"} {
		shell.Must(t, os.Remove(filepath.Join(dir, name)))
		shell.Match(t, shell.Harmless(t, dir, "upgrade", 0), "no record to merge from", `(?m)^-  replicas: 7\n\+  replicas: 2`)
	}
}

func TestUpgradeRefreshesTheCopyAndSparesEdits(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := newWithCopy(t, "--with http")
	current := shell.Tree(t, dir)
	shell.Match(t, shell.Harmless(t, dir, "upgrade", 0), "up to date")

	// An older copy: one file differs, one has since been removed, and one added.
	lib := filepath.Join(dir, library.Dir)
	older := shell.Read(t, lib, "lifecycle/wait.go") + "\n// older\n"
	shell.ReplaceIn(t, lib, library.SumFile, library.Sum(shell.Read(t, lib, "lifecycle/wait.go")), library.Sum(older))
	shell.Write(t, lib, library.SumFile, shell.Read(t, lib, library.SumFile)+library.Sum("package gone\n")+"  modules/gone/gone.go\n")
	shell.Write(t, lib, "modules/gone/gone.go", "package gone\r\n") // as git on Windows leaves it
	shell.Must(t, os.RemoveAll(filepath.Join(lib, "modules/admin")))
	shell.ReplaceIn(t, dir, "go.mod", "go.uber.org/fx v1.24.0", "go.uber.org/fx v1.23.0")

	shell.Write(t, lib, "lifecycle/wait.go", older+"// mine\n")
	shell.Match(t, shell.Harmless(t, dir, "upgrade", 1), `overwrite your edits to:\s+\S+third_party/lastcall/lifecycle/wait.go\n`)
	shell.Write(t, lib, "lifecycle/wait.go", older)
	changes := []string{"wait.go: changed", "gone.go: removed", "admin/module.go: added", `(?m)^\+\tgo.uber.org/fx v1.24.0`}
	shell.Match(t, shell.Harmless(t, dir, "upgrade --dry-run", 0), changes...)
	shell.Match(t, shell.Run(t, dir, "upgrade", 0), changes...)
	if !maps.Equal(shell.Tree(t, dir), current) {
		t.Error("the service is not as new writes it")
	}
}

func TestUpgradeTellsAServiceWithAShortFixedSleepWhatToChange(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--with", "nacos", "--callers", "spring-cloud")
	if out := shell.Harmless(t, dir, "upgrade", 0); strings.Contains(out, "To change") {
		t.Errorf("a new service gets advice:\n%s", out)
	}
	shell.ReplaceIn(t, dir, "lastcall.yaml", "min: 38s", "min: 36s")
	shell.Match(t, shell.Harmless(t, dir, "upgrade", 0), "shutdown.wait.min and shutdown.wait.max to 38s")
}

func TestUpgradeNamesTheJobsThatNowRunOnOneReplica(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "orders")
	shell.Succeed(t, shell.Command(shell.Checkout, shell.Scaffold, "new", dir, "--with", "jobs"))
	shell.Must(t, os.Remove(filepath.Join(dir, "third_party/lastcall/modules/jobs/claim.go"))) // as in an earlier release's copy
	const sums = "third_party/lastcall/SHA256SUMS"
	shell.Write(t, dir, sums, regexp.MustCompile(`.*jobs/claim.go.*\n`).ReplaceAllString(shell.Read(t, dir, sums), ""))
	shell.Match(t, shell.Run(t, dir, "upgrade", 0), "every_replica", `\w+ \(internal/example/job.go:\d+\)`)
}
