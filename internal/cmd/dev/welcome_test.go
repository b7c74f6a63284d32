package dev

import "testing"

func TestTheSuggestedRequestIsForARouteThatExists(t *testing.T) {
	known := []request{{"POST", "/orders", `{"item":"${id}"}`}, {"POST", "/gone", "x"}}
	for want, routes := range map[string][]string{
		`curl http://a/orders -d '{"item":"1"}'`: {"GET /health", "POST /orders"},
		"curl http://a/list":                     {"GET /items/{id}", "GET /list", "PUT /orders"},
		"curl http://a/items/1/1":                {"DELETE /x", "GET /items/:id/*rest"},
		"curl http://a/":                         {"/{$}"},
		"curl http://a/x -X DELETE":              {"DELETE /x"},
		"curl 'http://a/a;b'":                    {"/a;b"},
	} {
		if got := curl("a", choose(routes, known)); got != want {
			t.Errorf("for %q: got %s, want %s", routes, got, want)
		}
	}
}
