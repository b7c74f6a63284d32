package config_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
)

type settings struct {
	Name     string            `yaml:"name"`
	Workers  int               `yaml:"workers"`
	Debug    bool              `yaml:"debug"`
	Hosts    []string          `yaml:"hosts"`
	Labels   map[string]string `yaml:"labels"`
	Password config.Secret     `yaml:"password"`
	Retry    struct {
		MaxDelay time.Duration `yaml:"max_delay"`
	} `yaml:"retry"`
}

func (s settings) Validate() error {
	if s.Workers < 0 {
		return errors.New("workers cannot be negative")
	}
	return nil
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// load reads the section "app" in a directory of its own, with the given
// lastcall.yaml and NAME=value variables.
func load(t *testing.T, file string, env []string, opts ...fx.Option) (s settings, err error) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "secret.txt", "\ufeffhunter2\r\n")
	write(t, "other.yaml", "app: {name: other}")
	if file != "" {
		write(t, "lastcall.yaml", file)
	}
	for _, v := range env {
		name, value, _ := strings.Cut(v, "=")
		t.Setenv(name, value)
	}
	err = fx.New(fx.NopLogger, config.Module(), config.Provide("app", settings{Name: "default", Workers: 4}), fx.Options(opts...),
		fx.Populate(&s), fx.Invoke((*config.Source).Check)).Err()
	return s, err
}

func TestEachLayerOverridesTheOneBefore(t *testing.T) {
	const file = "app:\n  name: file\n"
	env := []string{"LASTCALL_APP_NAME=env"}
	set := config.Set("app.name", "set")
	adjust := config.Adjust("app", func(s *settings) { s.Name += "+adjust" })
	for want, c := range map[string]struct {
		file string
		env  []string
		opts []fx.Option
	}{
		"default":    {},
		"file":       {file: file},
		"other":      {file, []string{"LASTCALL_CONFIG=other.yaml"}, nil},
		"env":        {file, env, nil},
		"set":        {file, env, []fx.Option{set}},
		"later":      {file, env, []fx.Option{set, config.Set("app.name", "later")}},
		"set+adjust": {file, env, []fx.Option{adjust, set}},
	} {
		t.Run(want, func(t *testing.T) {
			if s, err := load(t, c.file, c.env, c.opts...); err != nil || s.Name != want || s.Workers != 4 {
				t.Errorf("got %+v, %v", s, err)
			}
		})
	}
}

const clean = `app:
  name: no
  workers: 010
  debug: true
  hosts: [a, b]
  labels:
    Zone: east
  password: hunter2
  retry:
    max_delay: 1m30s
`

func asUTF16(text string) string {
	out := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestEveryWayToWriteTheSettingsGivesTheSame(t *testing.T) {
	want := settings{Name: "no", Workers: 10, Debug: true, Hosts: []string{"a", "b"}, Labels: map[string]string{"Zone": "east"}, Password: "hunter2"}
	want.Retry.MaxDelay = 90 * time.Second
	for name, c := range map[string]struct {
		file string
		env  []string
	}{
		"clean":           {file: clean},
		"CRLF":            {file: strings.ReplaceAll(clean, "\n", "\r\n")},
		"byte-order mark": {file: "\ufeff" + clean},
		"UTF-16":          {file: asUTF16(clean)},
		"document marks":  {file: "---\n" + clean + "---\n"},
		"letter case":     {file: strings.NewReplacer("app", "App", "max_delay", "maxDelay", "true", "TRUE", "1m30s", "1M 30S").Replace(clean)},
		"dotted key":      {file: strings.Replace(clean, "retry:\n    max_delay", "retry.max-delay", 1)},
		"secret in file":  {file: strings.Replace(clean, "password: hunter2", "password_file: secret.txt", 1)},
		"blank variable":  {clean, []string{"LASTCALL_APP_WORKERS=", "LASTCALL_APP_PASSWORD_FILE="}},
		"environment": {env: []string{
			"LASTCALL_APP_NAME=no", "LASTCALL_APP_WORKERS= 10", "LASTCALL_APP_DEBUG=true", "LASTCALL_APP_HOSTS=a, b",
			"LASTCALL_APP_LABELS=Zone=east", "LASTCALL_APP_PASSWORD_FILE=secret.txt", "LASTCALL_APP_RETRY_MAX_DELAY=90s",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := load(t, c.file, c.env); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, %v\nwant %+v", got, err, want)
			}
		})
	}
}

func TestAMistakeNamesTheKeyItsSourceAndTheFix(t *testing.T) {
	bomb := "a0: &a0 {x: 1, y: 1}\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d {x: *a%d, y: *a%[2]d}\n", i, i-1)
	}
	for name, c := range map[string]struct{ file, env, want string }{
		"typo":               {file: "app:\n  wrokers: 2", want: "app.wrokers (lastcall.yaml:2); did you mean app.workers?"},
		"typo in a variable": {env: "LASTCALL_APP_WORKER=2", want: "LASTCALL_APP_WORKER (the environment); did you mean LASTCALL_APP_WORKERS?"},
		"unknown section":    {file: "billing: {rate: 2}", want: "belong under app"},
		"no unit":            {file: "app:\n  retry:\n    max_delay: 10000", want: "app.retry.max_delay (lastcall.yaml:3): 10000 has no unit; write 10000ms"},
		"not a number":       {env: "LASTCALL_APP_WORKERS=1.5", want: `want a whole number, not "1.5"`},
		"out of range":       {env: "LASTCALL_APP_WORKERS=99999999999999999999", want: "out of range"},
		"twice":              {file: "app:\n  workers: 1\n  Workers: 2", want: "given twice"},
		"invalid":            {file: "app: {workers: -1}", want: "settings app: workers cannot be negative"},
		"two documents":      {file: "app: {workers: 1}\n---\napp: {workers: 2}", want: "second YAML document"},
		"not YAML":           {file: "app:\n\tworkers: 1", want: "lastcall.yaml: yaml: line 2"},
		"missing file":       {env: "LASTCALL_CONFIG=nosuch.yaml", want: "nosuch.yaml"},
		"missing secret":     {env: "LASTCALL_APP_PASSWORD_FILE=nosuch.txt", want: "LASTCALL_APP_PASSWORD_FILE (the environment): open nosuch.txt"},
		"too large":          {file: strings.Repeat("# padding\n", 1<<17), want: "over the limit of 1 MiB"},
		"multiplying alias":  {file: bomb, want: "over the limit of 20000 keys"},
		"secret as an alias": {file: "app: {password: *hunter2}", want: "put it in quotes"},
		"secret as a tag":    {file: "app:\n  password: !hunter2", want: "put it in quotes"},
		"secret, wrong key":  {file: "app: {pasword: hunter2}", want: "did you mean app.password?"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(t, c.file, strings.Fields(c.env))
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v\nwant an error with %q and no secret", err, c.want)
			}
		})
	}
}

func TestSectionsOfAbsentModulesAndEmptyOnesAreAllowed(t *testing.T) {
	if _, err := load(t, "kafka: {brokers: [a]}\napp:\n  retry:\n    # max_delay: 1s\n", nil); err != nil {
		t.Error(err)
	}
}

func TestAnAdjustmentThatNothingUsesIsAnError(t *testing.T) {
	_, err := load(t, "", nil, config.Adjust("ap", func(*settings) {}))
	if err == nil || !strings.Contains(err.Error(), `under the key "ap"`) {
		t.Errorf("got %v", err)
	}
}

func TestASecretIsNeverPrinted(t *testing.T) {
	s := settings{Password: "hunter2"}
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %#v %s %q", s, s, s, s.Password, s.Password)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "all", s, "one", s.Password)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "all", s, "one", s.Password)
	if err := json.NewEncoder(&out).Encode(s); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(out.String(), "hunter2") || strings.Count(out.String(), "[redacted]") != 10 {
		t.Error(&out)
	}
}
