package generate

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/usage"
)

func TestTheNameComesFromTheModulePathOrTheDirectory(t *testing.T) {
	for _, c := range []struct{ dir, module, wantName, wantModule string }{
		{"../orders/", "", "orders", "example.com/orders"},
		{"log", "", "log", "example.com/log"},
		{"My Service", "github.com/you/billing", "billing", "github.com/you/billing"},
		{"x", "github.com/you/billing/v2", "billing", "github.com/you/billing/v2"},
		{"x", "billing", "billing", "billing"},
	} {
		r, _, err := Options{Dir: c.dir, Module: c.module, With: catalog.Optional().Names()}.Resolve()
		if err != nil || r.Name != c.wantName || r.Module != c.wantModule {
			t.Errorf("%+v: got %q in %q, %v", c, r.Name, r.Module, err)
		}
	}
}

func TestBadOptionsAreRefusedWithTheFix(t *testing.T) {
	http := []string{"http"}
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{Dir: "", With: http}, "use . for the current one"},
		{Options{Dir: "my service", With: http}, "--module example.com/NAME"},
		{Options{Dir: `a"b`, With: http}, "cannot name a service"},
		{Options{Dir: "9lives", With: http}, "starts with a letter"},
		{Options{Dir: strings.Repeat("a", 64), With: http}, "up to 63"},
		{Options{Dir: "vendor", With: http}, `go reserves "vendor"`},
		{Options{Dir: "con", With: http}, "Windows"},
		{Options{Dir: "x", Module: "https://github.com/you/x", With: http}, "such as github.com/you/orders"},
		{Options{Dir: "x", Module: "a.io/x\"\nreplace", With: http}, "invalid char"},
		{Options{Dir: "x", Module: "a.io/x/", With: http}, "trailing slash"},
		{Options{Dir: "x", Module: "a.io/_x", With: http}, "last element of --module"},
		{Options{Dir: "x", Module: "log", With: http}, `go reserves "log"`},
		{Options{Dir: "x", Module: "github.com/lastcall/lastcall", With: http}, "library's own"},
		{Options{Dir: "x"}, "--with is empty"},
		{Options{Dir: "x", With: []string{"http", "kafak"}}, `"kafak"; choose from telemetry, http, nacos`},
		{Options{Dir: "x", With: http, DB: "mysql"}, "add sql to --with"},
		{Options{Dir: "x", With: catalog.Optional().Names(), DB: "oracle"}, "choose from postgres, mysql, sqlite"},
		{Options{Dir: "x", With: http, Callers: "dns"}, "choose from auto"},
	} {
		_, _, err := c.options.Resolve()
		if !errors.As(err, new(usage.Error)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want a usage.Error with %q", c.options, err, c.want)
		}
	}
}

func TestNacosBringsHTTPAndSaysSo(t *testing.T) {
	r, notes, err := Options{Dir: "x", With: []string{"redis", " nacos", "redis"}}.Resolve()
	if err != nil || !slices.Equal(r.With, []string{"http", "nacos", "redis"}) {
		t.Errorf("got %v, %v", r.With, err)
	}
	if len(notes) != 1 || !strings.Contains(notes[0], "Added http") {
		t.Errorf("got the notes %q", notes)
	}
}

func TestTheDefaultCallersFollowTheRegistry(t *testing.T) {
	for with, want := range map[string]string{"nacos": "auto", "zookeeper": "auto", "client": "auto", "http": "kubernetes", "grpc": "kubernetes"} {
		if r, _, err := (Options{Dir: "x", With: []string{with}}).Resolve(); err != nil || r.Callers != want {
			t.Errorf("with %s: got %q, %v; want %q", with, r.Callers, err, want)
		}
	}
}
