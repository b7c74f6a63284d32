package config_test

import (
	"bytes"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v; want one with %q", err, part)
	}
}

// remote has fixed documents.
type remote []config.Document

func (remote) Open(*config.Source) (string, error) { return "Remote", nil }
func (r remote) Fetch() ([]config.Document, error) { return r, nil }
func (remote) Section() string                     { return "nacos.config" }

func (r remote) option() fx.Option { return fx.Provide(func() config.Remote { return r }) }

func text(yaml string) remote { return remote{{Name: "remote", YAML: []byte(yaml)}} }

// open builds an app among the files, and checks its settings.
func open(t *testing.T, files map[string]string, opts ...fx.Option) (src *config.Source, _ error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		write(t, name, text)
	}
	if err := fx.New(fx.NopLogger, config.Module(), fx.Options(opts...), fx.Populate(&src)).Err(); err != nil {
		return nil, err
	}
	return src, src.Check()
}

func TestEachLayerLiesOverTheOneBeforeAndSaysSo(t *testing.T) {
	type all struct{ A, B, C, D, E, F, G, H string }
	t.Setenv("LASTCALL_PROFILE", " prod, eu")
	t.Setenv("LASTCALL_APP_F", "env")
	t.Setenv("LASTCALL_APP_G", "env")
	src, err := open(t, map[string]string{
		"lastcall.yaml":      "app: {b: base, c: base}",
		"lastcall.prod.yaml": "\ufeffapp:\r\n  c: prod\r\n  d: prod\r\n",
		"lastcall.eu.yaml":   "app: {d: eu, e: eu}",
		"lastcall.dev.yaml":  "app: {a: dev}",
	}, text("app: {e: remote, f: remote}").option(), config.Set("app.g", "set"), config.Adjust("app", func(a *all) { a.H = "adjusted" }), config.Provide("app", all{}))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range src.Settings() {
		got = append(got, s.Value+" "+s.From)
	}
	want := []string{`"" default`, `"base" lastcall.yaml:1`, `"prod" lastcall.prod.yaml:2`, `"eu" lastcall.eu.yaml:1`, `"remote" remote:1`,
		`"env" LASTCALL_APP_F`, `"set" config.Set`, `"adjusted" config.Adjust`}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestAProfileThatCannotBeUsedFailsTheStart(t *testing.T) {
	files := map[string]string{"lastcall.typo.yaml": "app: {wrokers: 1}", "other.yml": "", "lastcall.prod.yaml": ""}
	for profile, want := range map[string]string{
		"prd":    "has no file lastcall.prd.yaml",
		"../etc": "cannot name a profile",
		"typo":   "app.wrokers (lastcall.typo.yaml:1)",
	} {
		t.Setenv("LASTCALL_PROFILE", profile)
		_, err := open(t, files, config.Provide("app", settings{}))
		wantError(t, err, want)
	}
	t.Setenv("LASTCALL_PROFILE", "prod")
	t.Setenv("LASTCALL_CONFIG", "other.yml")
	_, err := open(t, files)
	wantError(t, err, "has no file other.prod.yml")
	if _, err := open(t, files, remote{{Profile: "prod"}}.option()); err != nil {
		t.Errorf("a profile that only the remote has: %v", err)
	}
}

func TestAnAnchorMayBeKeptUnderATopLevelXKey(t *testing.T) {
	got, err := load(t, "x-common: &common {workers: 7}\napp:\n  <<: *common\n", nil)
	if err != nil || got.Workers != 7 {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = load(t, "app: {x-workers: 7}", nil)
	wantError(t, err, "unknown setting app.x-workers")
}

func TestTheVariablesOfAKubernetesServiceAreNoSettings(t *testing.T) {
	for _, service := range []string{"LASTCALL", "LASTCALL_APP", "LASTCALL_ORDERS_V2"} {
		for name, value := range map[string]string{
			"SERVICE_HOST": "10.0.0.1", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP": "80", "PORT": "tcp://10.0.0.1:80",
			"PORT_80_TCP": "tcp://10.0.0.1:80", "PORT_80_TCP_PROTO": "tcp", "PORT_80_TCP_PORT": "80", "PORT_80_TCP_ADDR": "10.0.0.1",
		} {
			t.Setenv(service+"_"+name, value)
		}
	}
	var got struct{ Port int }
	if _, err := open(t, map[string]string{"lastcall.yaml": "app: {port: 7}"}, config.Provide("app", got), fx.Populate(&got)); err != nil || got.Port != 7 {
		t.Errorf("got %+v, %v", got, err)
	}
	t.Setenv("LASTCALL_PORT", "8080")
	_, err := open(t, nil)
	wantError(t, err, "unknown setting LASTCALL_PORT")
}

func TestPrintedSettingsHoldNoSecret(t *testing.T) {
	type user struct {
		Name string
		Pin  config.Secret
	}
	type leaky struct {
		Typed, FromFile config.Secret
		Pointer         *config.Secret
		APIKey          string `yaml:"api_key"`
		Live            string `yaml:"signing_key_pem"`
		Upstream, Mysql string
		Callback        string
		Users           []user
		Headers         map[string]string
		Extra           map[string]any
		Visible         string
	}
	src, err := open(t, map[string]string{"secret": "hunter2", "lastcall.yaml": `app:
  typed: hunter2
  fromfile_file: secret
  pointer: hunter2
  api_key: hunter2
  signing_key_pem: hunter2
  upstream: https://me:hunter2@example.com/
  mysql: me:hunter2@tcp(db)/shop
  callback: https://example.com/?token=hunter2
  users: [{name: ann, pin: hunter2}]
  headers: {Authorization: Bearer hunter2, X-Who: Bearer hunter2, Accept: json}
  extra: {db: {password: 202020}}
  visible: "two\nlines"
`}, config.Provide("app", leaky{}))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := src.Print(&out); err != nil || strings.Contains(out.String(), "hunter2") || strings.Contains(out.String(), "202020") {
		t.Errorf("%v\n%s", err, &out)
	}
	for _, part := range []string{`"ann"`, `"Accept": "json"`, `"two\nlines"`} {
		if !strings.Contains(out.String(), part) {
			t.Errorf("%s is missing from:\n%s", part, &out)
		}
	}
}

type limits struct {
	Rate  int
	Token config.Secret
}

func (l limits) Validate() error {
	if l.Rate == 13 {
		panic("unlucky")
	}
	if l.Rate <= 0 {
		return errors.New("rate must be more than 0")
	}
	return nil
}

func TestAnUpdateIsTakenWholeOrNotAtAll(t *testing.T) {
	var live *config.Live[limits]
	t.Setenv("LASTCALL_APP_FIXED_NAME", "env")
	src, err := open(t, map[string]string{"lastcall.yaml": "app: {limits: {rate: 5}}"}, text("app: {limits: {rate: 10}}").option(),
		config.Watch("app.limits", limits{}), config.Provide("app.fixed", settings{}), fx.Populate(&live))
	if err != nil {
		t.Fatal(err)
	}
	var seen []int
	live.OnChange(func(l limits) { seen = append(seen, l.Rate) })
	for bad, want := range map[string]string{
		"app: {limits: {rate: 0}}":                           "rate must be more than 0",
		"app: {limits: {rate: 13}}":                          "panic: unlucky",
		"app: {limits: {rate: many}}":                        "want a whole number",
		"app: {limits: {rate: 20, rte: 1}}":                  "unknown setting app.limits.rte (remote:1)",
		"app: {limits: {rate: 20}, fixed: {workers: -1}}":    "workers cannot be negative",
		"app: {limits: {rate: 20":                            "settings in remote",
		"nacos: {config: {optional: true}}":                  "belongs in a file or the environment",
		"app: {limits: {rate: 20, token_file: /no/such/it}}": "/no/such/it",
		"app: {fixed: {hosts: &a [*a]}}":                     "app.fixed.hosts",
	} {
		_, err := src.Update(text(bad))
		if wantError(t, err, want); live.Get().Rate != 10 || seen != nil {
			t.Fatalf("%s has been taken: %v, %v", bad, live.Get(), seen)
		}
	}
	for _, step := range []struct {
		text string
		rate int
		want config.Change
	}{
		{"\n\napp: {limits: {rate: 10}}", 10, config.Change{}},
		{"app: {limits: {rate: 20}, fixed: {workers: 2, name: a}}", 20,
			config.Change{Applied: []string{"app.limits.rate"}, NeedRestart: []string{"app.fixed.workers"}, Overridden: []string{"app.fixed.name"}}},
		{"app: {limits: {rate: 20, token: a}, fixed: {workers: 2, name: a}}", 20, config.Change{Applied: []string{"app.limits.token"}, NeedRestart: []string{"app.fixed.workers"}}},
		{"app: {limits: {token: b}, fixed: {name: a}}", 5, config.Change{Applied: []string{"app.limits.rate", "app.limits.token"}}},
	} {
		got, err := src.Update(text(step.text))
		if err != nil || !reflect.DeepEqual(got, step.want) || live.Get().Rate != step.rate {
			t.Errorf("%s: got %+v, %v and the rate %d", step.text, got, err, live.Get().Rate)
		}
	}
	if !reflect.DeepEqual(seen, []int{20, 20, 5}) {
		t.Errorf("OnChange saw %v", seen)
	}
}

func TestAPlanAsksNoRemote(t *testing.T) {
	t.Setenv("LASTCALL_PLAN", os.DevNull)
	src, err := open(t, nil, text("no settings").option())
	if err != nil || src.Review().Unasked != "Remote" {
		t.Errorf("got %v", err)
	}
}

type masked string

func (masked) MarshalText() ([]byte, error) { return []byte("***"), nil }

func TestDottedKeysFillAMapAndAMaskedValueStillChanges(t *testing.T) {
	type section struct {
		Headers map[string]string
		Peer    *struct{ Host string }
		Token   masked
	}
	document := func(token string) remote {
		return remote{{Shared: true, Values: map[string]string{"app.headers.zone": "east", "app.peer.host": "h", "app.token": token, "other": "1", "other.key": "2"}}}
	}
	var live *config.Live[section]
	src, err := open(t, nil, document("old").option(), config.Watch("app", section{}), fx.Populate(&live))
	if err == nil {
		_, err = src.Update(document("new"))
	}
	if want := (section{map[string]string{"zone": "east"}, &struct{ Host string }{"h"}, "new"}); err != nil || !reflect.DeepEqual(live.Get(), want) {
		t.Errorf("got %+v, %v", live.Get(), err)
	}
}

func TestASecretThatWasReadAsAKeyIsNotQuoted(t *testing.T) {
	for _, file := range []string{"app: {password:hunter2}", "app: {password: abc,hunter2}"} {
		_, err := load(t, file, nil)
		if wantError(t, err, "lastcall.yaml:1"); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Error(err)
		}
	}
}
