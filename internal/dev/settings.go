package dev

import (
	"errors"
	"net"

	"go.uber.org/dig"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
)

// configured is the part of the service's settings that a run depends on.
type configured struct {
	http, admin struct{ Addr string }
	shutdown    struct{ Report string }
	sql, redis  struct{ Named map[string]any }
}

// readSettings reads them as the service will, from the working directory and
// the environment.
func readSettings() (configured, error) {
	var c configured
	c.http.Addr, c.admin.Addr = ":8080", ":8081"
	var source *config.Source
	if err := fx.New(fx.NopLogger, config.Module(), fx.Populate(&source)).Err(); err != nil {
		return c, dig.RootCause(err)
	}
	err := errors.Join(
		source.Decode("http", &c.http),
		source.Decode("admin", &c.admin),
		source.Decode("shutdown", &c.shutdown),
		source.Decode("sql", &c.sql),
		source.Decode("redis", &c.redis),
	)
	return c, err
}

// listenNear binds loopback at the port of addr or, if that is taken, at a free one.
func listenNear(addr string) (net.Listener, error) {
	if _, port, err := net.SplitHostPort(addr); err == nil {
		if l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", port)); err == nil {
			return l, nil
		}
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// freeAddrs returns a distinct, free loopback address for each of the wanted ones.
func freeAddrs(wanted map[string]string) (map[string]string, error) {
	addrs := map[string]string{}
	for key, addr := range wanted {
		l, err := listenNear(addr)
		if err != nil {
			return nil, err
		}
		defer l.Close() // held until all are chosen
		addrs[key] = l.Addr().String()
	}
	return addrs, nil
}
