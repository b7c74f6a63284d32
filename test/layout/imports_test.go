// Package layout checks which packages may import which.
package layout

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/catalog"
)

const module = "github.com/lastcall/lastcall/"

// list returns the packages' dependencies, direct or not, by path within the module.
func list(t *testing.T) map[string][]string {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	deps := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		fields := strings.Fields(line)
		deps[fields[0]] = fields[1:]
	}
	return deps
}

func TestImportsRunOneWay(t *testing.T) {
	layers := []string{"./config", "./lifecycle", "./modules", "./internal", "./cmd", "./test"}
	layerOf := func(pkg string) int {
		return slices.IndexFunc(layers, func(layer string) bool { return strings.HasPrefix(pkg, layer) })
	}
	for pkg, deps := range list(t) {
		for _, dep := range deps {
			if layerOf(dep) > layerOf(pkg) {
				t.Errorf("%s imports %s", pkg, dep)
			}
		}
	}
}

func TestALibraryIsLinkedOnlyByItsModule(t *testing.T) {
	all := list(t)
	for library, owners := range map[string][]string{
		"github.com/IBM/sarama":                  {"kafka", "outbox"},
		"github.com/pressly/goose":               {"migrate"},
		"github.com/nacos-group/nacos-sdk-go/v2": {"nacos", "devstack"},
		"github.com/go-zookeeper/zk":             {"zookeeper"},
		"google.golang.org/grpc":                 {"nacos", "devstack", "grpcserver", "grpcwatch", "client", "telemetry", "dubbo"},
		"go.opentelemetry.io/otel":               {"telemetry"},
		"sigs.k8s.io/":                           nil,
		"github.com/compose-spec/":               nil,
		"github.com/moby/":                       nil,
		"github.com/redis/go-redis/v9":           {"redis"},
		"github.com/prometheus/client_golang":    {"admin"},
		"github.com/jackc/pgx/v5":                {"sqldb/postgres"},
		"modernc.org/sqlite":                     {"sqldb/sqlite", "devstack"},
	} {
		for pkg, deps := range all {
			if strings.Contains(pkg, "/internal") || strings.HasPrefix(pkg, "./cmd") || strings.HasPrefix(pkg, "./test") {
				continue
			}
			links := slices.ContainsFunc(deps, func(dep string) bool { return strings.HasPrefix(dep, library) })
			if want := slices.Contains(owners, strings.TrimPrefix(pkg, "./modules/")); links != want {
				t.Errorf("%s links %s: %v", pkg, library, links)
			}
		}
	}
}

// The commands tell an app's modules by what it imports, directly or not.
func TestNoModuleImportsAnotherThatItCanDoWithout(t *testing.T) {
	all := list(t)
	for _, m := range catalog.All {
		for _, other := range catalog.All {
			required := slices.ContainsFunc(m.Needs, func(n catalog.Need) bool { return n.Required && n.Module == other.Name })
			if other.Package != "lifecycle" && !required && slices.Contains(all["./"+m.Package], "./"+other.Package) {
				t.Errorf("%s imports %s", m.Package, other.Package)
			}
		}
	}
}

func TestTheMapHasEveryPackage(t *testing.T) {
	text, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for pkg := range list(t) {
		if dir, ok := strings.CutPrefix(pkg, "./"); ok && !strings.Contains(string(text), "`"+dir+"`") {
			t.Errorf("docs/architecture.md lacks %s", dir)
		}
	}
}
