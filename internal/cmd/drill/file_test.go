package drill

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/generate"
)

const smallFile = "version: 1\nhttp:\n  requests:\n    - method: post\n      path: /a\n      body: ${id}\n"

func TestAFileIsReadAsEditorsSaveIt(t *testing.T) {
	want := File{
		Version: 1, CallerLag: time.Second, Kafka: KafkaLoad{Rate: 100}, GRPC: GRPCLoad{Rate: 100, Timeout: 30 * time.Second},
		HTTP: HTTPLoad{Rate: 100, Timeout: 30 * time.Second, Requests: []Request{{Method: "POST", Path: "/a", Body: "${id}"}}},
	}
	for name, text := range map[string]string{
		"plain":   smallFile,
		"CRLF":    strings.ReplaceAll(smallFile, "\n", "\r\n"),
		"BOM":     "\ufeff" + smallFile,
		"markers": "---\n" + smallFile + "---\n",
	} {
		if got, err := parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestABadFileIsRefusedWithTheCause(t *testing.T) {
	const message = "version: 1\nkafka:\n  messages:\n    - topic: "
	request := func(line string) string { return smallFile + "      " + line + "\n" }
	for text, want := range map[string]string{
		"":                                     `no line "version: 1"`,
		"version: 2\ngrpc: {}":                 "its version is 2",
		"version: 1":                           "describes no load",
		smallFile + strings.Repeat("#", 1<<20): "limit of 1 MiB",
		smallFile + "---\n" + smallFile:        "second YAML document",
		smallFile + "version: 1":               "already defined",
		smallFile + "caller_lag: 500":          "line 7: want a duration",
		smallFile + "caller_lag: -1s":          "from 0s to 1h",
		smallFile + "  rate: 50/s":             "line 7: want a number",
		smallFile + "  rate: .nan":             "a rate is from 1",
		smallFile + "  rate: 50001":            "a rate is from 1",
		smallFile + "  ready: healthz":         "http.ready: want a path",
		smallFile + "handled: SELECT 1":        "keys from sql, command",
		smallFile + "never: {x: {}}":           "never: x: give either",
		smallFile + "never: {x: }":             "never: x: give either",
		smallFile + "handled: {sql: }":         "handled: give either",
		smallFile + "never:\n\tx: y":           "indent with spaces",
		smallFile + "never: [x]":               `"name: value"`,

		request("Status: 200"):              `line 7: unknown key "Status"; the keys here are method, path, headers, body, status`,
		request("status: 20"):               "from 200 to 599",
		request(`headers: {a: "b\r\nc"}`):   "HTTP forbids",
		request(`headers: {a: {"b": "c"}}`): "put JSON in single quotes",

		strings.Replace(smallFile, "/a", "http://127.0.0.1/a", 1):          "with no host",
		strings.Replace(smallFile, "/a", "/100%", 1):                       "percent-encoded",
		strings.Replace(smallFile, "post", "POST.", 1):                     "such as GET",
		strings.Replace(smallFile, "- method", "  method", 1):              "want a list",
		strings.Replace(smallFile, "post", "get", 1) + "handled: {sql: x}": "nothing to list",

		message + "a b":                                 `topic is "a b"`,
		message + "t\nhandled: {sql: x}":                "has no ${id}",
		message + "t\nnever: {x: {sql: x, command: x}}": "give either",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q: got %v, want %q", text, err, want)
		}
	}
}

func TestNewWritesADrillForWhatTheServiceTakes(t *testing.T) {
	for _, with := range []string{"http", "kafka", "http,sql", "kafka,sql", "http,nacos,pool,kafka,sql,redis", "pool,sql"} {
		for _, callers := range callerkind.Names() {
			record, _, err := generate.Options{Dir: "x", With: strings.Split(with, ","), Callers: callers}.Resolve()
			if err != nil {
				t.Fatal(err)
			}
			files, err := generate.Render(record)
			if err != nil {
				t.Fatal(err)
			}
			text, written := files[generate.DrillFile]
			if written != (record.Has("http") || record.Has("kafka")) {
				t.Errorf("%s has a drill file: %t", with, written)
			}
			f, err := parse([]byte(text))
			if written && (err != nil || f.sendsRequests() != record.Has("http") || f.sendsMessages() != record.Has("kafka") || (f.Handled != nil) != (record.Sample == generate.Orders)) {
				t.Errorf("%s: got %+v, %v", with, f, err)
			}
		}
	}
}
