// Package sandbox gets a service ready to run on the embedded servers.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"

	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/internal/progress"
	"github.com/lastcall/lastcall/internal/service"
	"github.com/lastcall/lastcall/modules/devstack"
)

// A Sandbox is a development build of a service, and the servers that it needs.
type Sandbox struct {
	Service *service.Service
	Scratch string // a directory that Close removes

	binary     string
	configured configured
	servers    *servers
}

// Open builds the service in dir and starts its servers, reporting to log. It
// makes dir the working directory, where the service's settings are read from.
func Open(ctx context.Context, dir string, log io.Writer) (*Sandbox, error) {
	scratch, err := os.MkdirTemp("", "scaffold-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Scratch: scratch}
	if err := s.open(ctx, dir, log); err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	s.servers.describe(log)
	if s.servers.hasSQLite() && !s.Service.Uses("sqldb/sqlite") {
		fmt.Fprint(log, linkSQLite)
	}
	return s, nil
}

// linkSQLite is advice and no error, since config.Set can choose another database.
const linkSQLite = `The service does not link SQLite. To do so in development only, save this as dev.go and run "go mod tidy":

	//go:build ` + service.DevTag + `

	package main

	import _ "` + library.Module + `/modules/sqldb/sqlite"

`

func (s *Sandbox) open(ctx context.Context, dir string, log io.Writer) error {
	err := progress.Step(log, "Building", func(note func(string)) (err error) {
		if s.Service, err = service.Inspect(ctx, dir, note); err != nil {
			return err
		}
		if s.Service.Uses("zookeeper") { // it has no stand-in, which is better said before a long build
			if _, err := devstack.Start(devstack.ZooKeeper); err != nil {
				return err
			}
		}
		s.binary, err = s.Service.Build(ctx, s.Scratch, note)
		return err
	})
	if err != nil {
		return err
	}
	if err := os.Chdir(s.Service.Dir); err != nil {
		return err
	}
	if s.configured, err = readSettings(); err != nil {
		return err
	}
	// An app with only named stores would refuse the settings of the plain one.
	onlyNamed := map[devstack.Backend]bool{}
	for backend, pkg := range map[devstack.Backend]string{devstack.SQL: "sqldb", devstack.Redis: "redis", devstack.Kafka: "kafka"} {
		plain, err := library.Calls(s.binary, "modules/"+pkg+".Module")
		if onlyNamed[backend] = !plain; err != nil {
			return err
		}
	}
	s.servers, err = startServers(s.Service.Backends(), onlyNamed, s.configured)
	return err
}

// Settings returns those that point the service at its servers.
func (s *Sandbox) Settings() map[string]string { return maps.Clone(s.servers.settings) }

// Listeners returns the settings that say where the service listens, such as
// http.addr, with their configured values.
func (s *Sandbox) Listeners() map[string]string {
	listeners := map[string]string{}
	if s.Service.Uses("httpserver") {
		listeners["http.addr"] = s.configured.http.Addr
	}
	if s.Service.Uses("grpcserver") {
		listeners["grpc.addr"] = s.configured.grpc.Addr
	}
	if s.Service.Uses("admin") {
		listeners["admin.addr"] = s.configured.admin.Addr
	}
	return listeners
}

// Names returns the configured name of the service in each registry.
func (s *Sandbox) Names() map[string]string {
	return map[string]string{"nacos": s.configured.nacos.Service, "zookeeper": s.configured.zookeeper.Service}
}

// ReportFile returns the configured shutdown.report.
func (s *Sandbox) ReportFile() string { return s.configured.shutdown.Report }

// Command returns a command that runs the service on its servers, with further settings.
func (s *Sandbox) Command(settings map[string]string) *exec.Cmd {
	all := s.Settings()
	maps.Copy(all, settings)
	return s.Service.Command(s.binary, all)
}

// Close stops the servers.
func (s *Sandbox) Close() error {
	return errors.Join(s.servers.close(), os.RemoveAll(s.Scratch))
}
