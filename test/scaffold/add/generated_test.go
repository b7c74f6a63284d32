//go:build unix

package add_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/tier"
)

func TestABlankServiceTakesPiecesThatPassTheirTestsAndTheDrill(t *testing.T) {
	t.Parallel()
	dir := shell.NewService(t, "--blank", "--with", "pool")
	if _, err := os.Stat(filepath.Join(dir, "internal")); err == nil {
		t.Error("a blank service has code of its own")
	}
	shell.Match(t, shell.Run(t, dir, "add route refunds", 0), "Added http, route refunds", "Refreshed the plan")
	shell.Run(t, dir, "add consumer Pay-outs", 0)
	shell.Run(t, dir, "add job refunds", 0)
	shell.Match(t, shell.Harmless(t, dir, "add route refunds", 1), "internal/refunds/route.go: file already exists")
	shell.Match(t, shell.Succeed(t, shell.Command(dir, "go", "test", "-vet=off", "-v", "./...")),
		"PASS: TestTheRoute", "PASS: TestTheConsumer", "PASS: TestTheJob", "PASS: TestTheCommittedPlan", "PASS: TestTheServiceGetsReady")
	shell.Match(t, shell.Read(t, dir, "deploy/kubernetes.yaml"), "containerPort: 8080", "KAFKA_BROKERS")

	logs := t.TempDir()
	drill := shell.WithEnv(shell.Command(dir, shell.Scaffold, strings.Fields(shell.QuickDrill+" --caller-lag 0s --logs "+logs)...), "LASTCALL_SHUTDOWN_WAIT_MIN=1s", "LASTCALL_SHUTDOWN_WAIT_MAX=1s")
	shell.Match(t, shell.Succeed(t, drill), `requests +[1-9]`, `messages +[1-9]`, "Passed")
	shell.Match(t, shell.Read(t, logs, "replica-1.log"), `"batch done" job=refunds`, `"message handled" topic=Pay-outs`)
}

func TestPiecesJoinTheSampleAndItsDrill(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t)
	shell.Match(t, shell.Harmless(t, dir, "add consumer orders", 1), "two subscriptions named orders", "Every file is as it was")
	shell.Run(t, dir, "add consumer payments", 0)
	shell.Run(t, dir, "add route refunds", 0)
	shell.Match(t, shell.Read(t, dir, "main.go"), `fx"\n\n\t"example.com/orders/internal/migrations"\n\t"example.com/orders/internal/orders"\n\t"example.com/orders/internal/payments"\n`)
	out := shell.Run(t, dir, shell.QuickDrill, 0)
	if shell.Match(t, out, "Passed"); strings.Contains(out, "lack of a handled query") {
		t.Errorf("the sample's work was not checked:\n%s", out)
	}
}

func TestAnAppThatWasNotGeneratedTakesAPiece(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := writeShop(t, t.TempDir())
	shell.Write(t, dir, "drill.yaml", "version: 1\nhttp: {requests: [{path: /}]}\n")
	shell.Match(t, shell.Run(t, dir, "add route refunds", 0), "Added lifecycle, http, route refunds", `(?s)add these lines yourself.*path: /refunds`)
	shell.Match(t, shell.Succeed(t, shell.Command(dir, "go", "test", "./...")), `ok\s+example.com/shop/internal/refunds`)
}

func TestAGeneratedServiceGetsWhatNewWouldWriteAndKeepsItsEdits(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir, whole := shell.NewService(t, "--with", "http"), shell.NewService(t, "--with", "http,sql,redis,grpc,jobs,nacos")
	for _, dir := range []string{dir, whole} {
		shell.ReplaceIn(t, dir, "internal/example/route.go", "1<<20", "1<<10")
		shell.ReplaceIn(t, dir, "deploy/kubernetes.yaml", "replicas: 2", "replicas: 7")
		shell.Write(t, dir, "lastcall.yaml", strings.ReplaceAll(shell.Read(t, dir, "lastcall.yaml"), "\n", "\r\n"))
	}
	shell.Run(t, dir, "add nacos sql redis", 0)
	shell.Run(t, dir, "add grpc jobs", 0)
	got := shell.Tree(t, dir)
	for name, want := range shell.Tree(t, whole) {
		if name == "main.go" { // each option goes after the library's last one
			got[name], want = sortedLines(got[name]), sortedLines(want)
		}
		if name == "drill.yaml" { // it keeps the lag of its first callers
			_, got[name], _ = strings.Cut(got[name], "\nhttp:")
			want = strings.SplitN(want, "\nhttp:", 2)[1]
		}
		if got[name] != want {
			t.Errorf("%s is not as new writes it:\n%s\nwant:\n%s", name, got[name], want)
		}
	}
	shell.Match(t, shell.Harmless(t, dir, "upgrade", 0), "up to date")

	// With the examples deleted and an edit in the way, the modules still come.
	dir = shell.NewService(t, "--with", "http")
	shell.Must(t, os.RemoveAll(filepath.Join(dir, "internal")))
	shell.ReplaceIn(t, dir, "main.go", "example.Route,", "")
	shell.ReplaceIn(t, dir, "main.go", `"example.com/orders/internal/example"`, "")
	shell.ReplaceIn(t, dir, "Dockerfile", "EXPOSE 8081 8080", "EXPOSE 8080")
	shell.Match(t, shell.Run(t, dir, "add grpc pool:mail sql:reports kafka:audit", 0), "because of your edits: Dockerfile", "Refreshed the plan")
	if _, err := os.Stat(filepath.Join(dir, "internal")); err == nil {
		t.Error("an example has come back")
	}
	shell.Succeed(t, shell.Command(dir, "go", "test", "./..."))
	shell.Match(t, shell.Harmless(t, dir, "upgrade", 1), `(?s)edited Dockerfile.*\+EXPOSE 8081 8080 9090`)
}

func sortedLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func TestAddMigrationWritesTheNextFileAndTheServiceAppliesIt(t *testing.T) {
	tier.Long(t)
	t.Parallel()
	dir := shell.NewService(t, "--blank", "--with", "http")
	shell.Match(t, shell.Run(t, dir, "add migration accounts", 0), "Added sql, because migrate needs a database")
	shell.Run(t, dir, "add migration refunds", 0)
	shell.Match(t, shell.Read(t, dir, "internal/migrations/00001_accounts.sql"), `-- \+goose Up`)
	shell.ReplaceIn(t, dir, "internal/migrations/00002_refunds.sql", "-- +goose Up", "-- +goose Up\nSELECT * FROM missing;")
	shell.Match(t, shell.Start(t, shell.Command(dir, "go", "test", ".")).Exit(1), "00002_refunds.sql.*missing")
}
