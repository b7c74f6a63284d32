package settings

import (
	"strings"
	"testing"
)

func TestASectionGoesWhereAPersonWouldPutIt(t *testing.T) {
	for _, c := range []struct{ text, key, want string }{
		{"", "redis", "redis:\n  a: 1\n"},
		{"# mine", "redis", "# mine\n\nredis:\n  a: 1\n"},
		{"Redis:\n    db: 2\n", "redis", "Redis:\n    db: 2\n"},
		{"pool:\n    biz:\n        max: 2 # mine\n\n# about app\napp: {}\n", "pool mail",
			"pool:\n    biz:\n        max: 2 # mine\n    mail:\n      a: 1\n\n# about app\napp: {}\n"},
		{"pool:\napp:\n", "pool mail", "pool:\n  mail:\n    a: 1\napp:\n"},
		{"sql:\n  dsn: |\n    x\n\n    y\n", "sql named b", "sql:\n  dsn: |\n    x\n\n    y\n  named:\n    b:\n      a: 1\n"},
		{"sql:\n  named:\n    b: {}\n", "sql", "sql:\n  named:\n    b: {}\n  a: 1\n"},
		{"pool: {biz: {}}\n", "pool mail", "line 1 is not a block"},
		{"a: [\n", "redis", "did not find expected"},
	} {
		got, err := AddSection(c.text, strings.Fields(c.key), "a: 1\n")
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s in %q: got %q, %v; want %q", c.key, c.text, got, err, c.want)
		}
	}
}

func TestAValueIsSetWhereItStands(t *testing.T) {
	for _, c := range []struct{ text, was, want string }{
		{"", "", "shutdown:\n  wait:\n    max: 38s\n"},
		{"shutdown:\n    timeout: 25s\napp: {}\n", "", "shutdown:\n    timeout: 25s\n    wait:\n      max: 38s\napp: {}\n"},
		{"Shutdown:\n  wait:\n    MAX:   10s # 10s will do\n", "10s", "Shutdown:\n  wait:\n    MAX:   38s # 10s will do\n"},
		{"shutdown: {report: é.json, wait: {min: 10s, max: '10s'}}\n", "10s", "shutdown: {report: é.json, wait: {min: 10s, max: '38s'}}\n"},
		{"shutdown.wait.max: 10s\n", "10s", "shutdown.wait.max: 38s\n"},
		{"shutdown:\n  wait:\n    max:\n", "", "shutdown:\n  wait:\n    max: 38s\n"},
		{"app: {a: &a 10s}\nshutdown:\n  wait:\n    max: *a\n", "10s", "shares its value"},
		{"shutdown:\n  wait:\n    max: &a 10s\n    min: *a\n", "10s", "shares its value"},
		{"app: &a {max: 10s}\nshutdown:\n  wait:\n    <<: *a\n", "10s", "app: &a {max: 10s}\nshutdown:\n  wait:\n    <<: *a\n    max: 38s\n"},
		{"shutdown: {}\n", "", "is not a block"},
	} {
		if was := Get(c.text, "shutdown.wait.max"); was != c.was {
			t.Errorf("in %q: read %q, want %q", c.text, was, c.was)
		}
		got, err := Set(c.text, "shutdown.wait.max", "38s")
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("in %q: got %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}

func TestGraftAddsKeysAndItemsInTheTextsOwnLayout(t *testing.T) {
	const fragment = "http:\n  rate: 50\n  requests:\n    - path: /new # mine\n\n# Why.\nsettings:\n  a.b: 1\n"
	const tail = "\n# Why.\nsettings:\n  a.b: 1\n"
	for text, want := range map[string]string{
		"version: 1": "version: 1\n\nhttp:\n  rate: 50\n  requests:\n    - path: /new # mine\n" + tail,
		"http:\n    requests:\n    - path: /old\n      status: 404\n    rate: 7\nnever:\n": "http:\n    requests:\n    - path: /old\n      status: 404\n    - path: /new # mine\n    rate: 7\nnever:\n" + tail,
		"HTTP:\n  requests:\n":             "HTTP:\n  requests:\n    - path: /new # mine\n  rate: 50\n" + tail,
		"http:\n  requests: [{path: /}]\n": "",
		"version: 1\rhttp:\r  rate: 1\r":   "",
		"http: {rate: 1}\n":                "",
	} {
		if got, err := Graft(text, fragment); got != want || (err != nil) != (want == "") {
			t.Errorf("into:\n%s\ngot %v:\n%s\nwant:\n%s", text, err, got, want)
		}
	}
}

func TestAKeyThatIsWrittenWithDotsIsNotAddedAgain(t *testing.T) {
	const text = "http.addr: a\njob.night_ly.every: 5m\nsql.named.x.dsn: b\n"
	if got, err := AddSection(text, []string{"http"}, "addr: c\n"); got != text {
		t.Errorf("got %v:\n%s", err, got)
	}
	if got, err := AddSection(text, []string{"sql"}, "dsn: c\n"); got != text+"\nsql:\n  dsn: c\n" {
		t.Errorf("got %v:\n%s", err, got)
	}
	if got, err := Graft(text, "job:\n  nightly:\n    every: 1h\n    at_start: true\n"); got != text+"\njob:\n  nightly:\n    at_start: true\n" {
		t.Errorf("got %v:\n%s", err, got)
	}
}
