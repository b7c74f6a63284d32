package main

import (
	"testing"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/devstack"
	"go.uber.org/fx"
)

// servers keeps the service on loopback, and starts stand-ins for the servers that
// it connects to. They end with the test. Replicas that get one result share them.
func servers(t *testing.T) fx.Option {
	t.Helper()
	return fx.Options(
		devstack.ForTest(t, "nacos", "kafka", "sql", "redis").Option(),
		config.Set("admin.addr", "127.0.0.1:0"),
		config.Set("http.addr", "127.0.0.1:0"),
	)
}
