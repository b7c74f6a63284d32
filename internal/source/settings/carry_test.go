package settings

import "testing"

func TestAChangeIsCarriedIntoAnotherLayout(t *testing.T) {
	const (
		before = "shutdown:\n  timeout: 25s\n  wait:\n    max: 15s\napp:\n  work_time: 50ms\n"
		after  = "shutdown:\n  timeout: 65s\n  wait:\n    max: 38s\nnacos:\n  service: orders\napp:\n  work_time: 50ms\n  cache_ttl: 10m\n"
	)
	got, err := Carry("shutdown:\n    timeout: 90s\n    wait: {max: '15s'}\napp:\n    work_time: 1s\n", before, after)
	for key, want := range map[string]string{
		"shutdown.timeout": "90s", "shutdown.wait.max": "38s", "nacos.service": "orders", "app.work_time": "1s", "app.cache_ttl": "10m",
	} {
		if value := Get(got, key); value != want {
			t.Errorf("%s is %q, want %q (%v) in:\n%s", key, value, want, err, got)
		}
	}
	if _, err := Carry(after, after, before); err == nil {
		t.Error("a key that has to go was left, and would fail the start")
	}
}
