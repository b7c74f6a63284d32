package add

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
		got, err := addSection(c.text, strings.Fields(c.key), "a: 1\n")
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s in %q: got %q, %v; want %q", c.key, c.text, got, err, c.want)
		}
	}
}
