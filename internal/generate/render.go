package generate

import (
	"bytes"
	"fmt"
	"go/format"
	"strconv"
	"strings"
	"text/template"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/internal/render"
	"github.com/lastcall/lastcall/internal/stopplan"
)

// view is what the templates see.
type view struct {
	Record
	HTTP, Nacos, Pool, Kafka, SQL, Redis bool
	GRPC, ZooKeeper, Client, Jobs        bool

	Serves   bool // it has callers
	Backends bool // it needs a server that devstack embeds
	Durable  bool // its orders outlive the process
	Cache    bool // Redis stands in front of SQL, and is not the store
	Resume   bool // no broker redelivers what a crash interrupted, so the store is searched
	Shutdown callerkind.Kind
	Picture  string // of the plan, in Mermaid
}

func newView(r Record) view {
	v := view{
		Record: r, Shutdown: callerkind.Named(r.Callers),
		HTTP: r.Has("http"), Nacos: r.Has("nacos"), Pool: r.Has("pool"),
		Kafka: r.Has("kafka"), SQL: r.Has("sql"), Redis: r.Has("redis"),
		GRPC: r.Has("grpc"), ZooKeeper: r.Has("zookeeper"), Client: r.Has("client"), Jobs: r.Has("jobs"),
	}
	v.Serves = v.HTTP || v.GRPC
	v.Durable = v.SQL || v.Redis
	v.Backends = v.Durable || v.Kafka || v.Nacos
	v.Cache = v.SQL && v.Redis
	v.Resume = v.Durable && !v.Kafka
	return v
}

// Arg returns the database's placeholder for the nth argument of a statement.
// SQLite, which stands in during development, understands both forms.
func (v view) Arg(n int) string {
	if v.DB == "postgres" {
		return "$" + strconv.Itoa(n)
	}
	return "?"
}

// BackendList returns the devstack constants for the servers that the service needs.
func (v view) BackendList() string {
	var list []string
	for _, name := range []string{"Kafka", "Nacos", "Redis", "SQL"} {
		if v.Has(strings.ToLower(name)) {
			list = append(list, "devstack."+name)
		}
	}
	return strings.Join(list, ", ")
}

// files maps the service's files to their templates in templates/service.
func (v view) files() map[string]string {
	files := map[string]string{}
	for name, wanted := range map[string]bool{
		".gitignore":       true,
		"README.md":        true,
		"lastcall.yaml":    true,
		"drill.yaml":       v.Serves || v.Kafka,
		"main.go":          true,
		"main_test.go":     true,
		"plan_test.go":     true,
		"grpc_test.go":     v.GRPC,
		"peer_test.go":     v.Client,
		"backfill_test.go": v.Jobs,
		"dev.go":           v.SQLServer(),

		"Dockerfile":                true,
		".dockerignore":             true,
		"compose.yaml":              true,
		"deploy/kubernetes.yaml":    true,
		".github/workflows/ci.yaml": true,

		"internal/orders/module.go":  true,
		"internal/orders/order.go":   true,
		"internal/orders/service.go": true,
		"internal/orders/work.go":    true,
		"internal/orders/http.go":    v.HTTP,
		"internal/orders/feed.go":    !v.Serves,
		"internal/orders/events.go":  v.Kafka,
		"internal/orders/resume.go":  v.Resume,
		"internal/orders/cache.go":   v.Cache,
		"internal/orders/schema.go":  v.SQL,
		"internal/orders/schema.sql": v.SQL,
		"internal/orders/peer.go":    v.Client,
		"internal/orders/grpc.go":    v.GRPC,

		"internal/orders/orderspb/orders.proto":      v.GRPC,
		"internal/orders/orderspb/orders.pb.go":      v.GRPC,
		"internal/orders/orderspb/orders_grpc.pb.go": v.GRPC,
		"internal/backfill/backfill.go":              v.Jobs,
	} {
		if wanted {
			files[name] = name + ".tmpl"
		}
	}
	store := "memory"
	if v.SQL {
		store = "sql"
	} else if v.Redis {
		store = "redis"
	}
	files["internal/orders/store.go"] = "internal/orders/store_" + store + ".go.tmpl"
	if v.Jobs && v.SQL {
		files["internal/backfill/place.go"] = "internal/backfill/place_sql.go.tmpl"
	} else if v.Jobs {
		files["internal/backfill/place.go"] = "internal/backfill/place_file.go.tmpl"
	}
	return files
}

// Render returns the service's own files: all but go.mod, go.sum and the library.
func Render(r Record) (library.Files, error) {
	v := newView(r)
	plan, err := v.plan()
	if err != nil {
		return nil, fmt.Errorf("planning the service: %w", err)
	}
	v.Picture = render.Mermaid(plan)
	files, err := v.renderAll()
	if err != nil {
		return nil, err
	}
	files[stopplan.File], files[RecordFile] = plan.JSON(), r.JSON()
	return files, nil
}

// Sample is Render without the record, the plan and the plan's picture.
func Sample(r Record) (library.Files, error) {
	v := newView(r)
	v.Picture = render.MermaidMark + "\n"
	return v.renderAll()
}

func (v view) renderAll() (_ library.Files, err error) {
	files := library.Files{}
	for name, tmpl := range v.files() {
		if files[name], err = v.render(tmpl); err != nil {
			return nil, fmt.Errorf("rendering %s: %w", name, err)
		}
	}
	return files, nil
}

func (v view) render(name string) ([]byte, error) {
	tmpl, err := template.ParseFS(lastcall.Source(), "templates/service/"+name)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := tmpl.Execute(&out, v); err != nil {
		return nil, err
	}
	if strings.HasSuffix(name, ".go.tmpl") {
		return format.Source(out.Bytes())
	}
	return out.Bytes(), nil
}
