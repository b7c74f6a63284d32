package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/modules/devstack"
)

// A Sandbox is a development build of an app, and the servers that it needs. The app runs in its Dir.
type Sandbox struct {
	*App
	Scratch string // a directory that Close removes
	// Listeners are the configured addresses of the app's servers, by setting, such as http.addr.
	Listeners map[string]string
	// Names are the configured names of the service, by the section of each registry.
	Names map[string]string
	// ReportFile is the configured shutdown.report, as a path from here, or "".
	ReportFile string

	binary string
	stack  *devstack.Stack
}

// Open builds the app in dir and starts its servers, reporting to log.
func Open(ctx context.Context, dir string, log io.Writer) (_ *Sandbox, err error) {
	s := &Sandbox{Listeners: map[string]string{}, Names: map[string]string{}}
	if s.App, err = Find(ctx, dir); err != nil {
		return nil, err
	}
	for _, m := range s.Modules() {
		if m.Backend != "" && !m.Backend.Embedded() { // its lack is better said before a long build
			if _, err := devstack.Start(m.Backend); err != nil {
				return nil, err
			}
		}
	}
	if s.Scratch, err = os.MkdirTemp("", "scaffold-"); err != nil {
		return nil, err
	}
	if s.binary, err = s.build(ctx, s.Scratch, log, "-tags="+DevTag); err == nil {
		err = s.readSettings()
	}
	if err == nil {
		err = s.startServers()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.Scratch))
	}
	describe(log, s.Settings())
	if slices.Contains(slices.Collect(maps.Values(s.Settings())), "sqlite") && !s.Imports("modules/sqldb/sqlite") {
		fmt.Fprint(log, linkSQLite)
	}
	return s, nil
}

// linkSQLite is advice and no error, since config.Set can choose another database.
const linkSQLite = `The service does not link SQLite. To do so in development only, save this as dev.go, and
run "scaffold upgrade", or "go mod tidy" if the service has no copy of the library:

	//go:build ` + DevTag + `

	package main

	import _ "` + library.Module + `/modules/sqldb/sqlite"

`

// readSettings reads them as the app will.
func (s *Sandbox) readSettings() error {
	source, err := config.Load(s.Dir)
	if err != nil {
		return err
	}
	for _, m := range s.Modules() {
		if m.Port.Number != 0 {
			server := struct {
				Addr  string
				Named map[string]any
			}{Addr: fmt.Sprint(":", m.Port.Number)}
			err = errors.Join(err, source.Decode(m.Section, &server))
			s.Listeners[m.Section+".addr"] = server.Addr
			for name := range server.Named {
				var named struct{ Addr string }
				err = errors.Join(err, source.Decode(m.Section+".named."+name, &named))
				s.Listeners[m.Section+".named."+name+".addr"] = named.Addr
			}
		}
		if m.Registry != nil {
			var registry struct{ Service string }
			err = errors.Join(err, source.Decode(m.Section, &registry))
			s.Names[m.Section] = registry.Service
		}
	}
	var shutdown struct{ Report string }
	err = errors.Join(err, source.Decode("shutdown", &shutdown))
	s.ReportFile = s.Path(shutdown.Report)
	return err
}

// Path returns where a file that the app names is, or "" for no name.
func (s *Sandbox) Path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.Dir, name)
}

// startServers also starts one for each named store, so that none of the configured ones is dialled.
func (s *Sandbox) startServers() (err error) {
	backends := []devstack.Backend{devstack.Named}
	for _, m := range s.Modules().Where(func(m *catalog.Module) bool { return m.Backend != "" }) {
		// An app with only named ones would refuse the settings of the plain one.
		plain, err := library.Calls(s.binary, m.Package+".Module")
		if err != nil {
			return err
		}
		if plain || m.Named == "" {
			backends = append(backends, m.Backend)
		}
	}
	s.stack, err = devstack.StartIn(s.Dir, backends...)
	return err
}

// describe lists the servers. A real database's DSN may hold a password, and is left out.
func describe(w io.Writer, settings map[string]string) {
	if len(settings) == 0 {
		return
	}
	fmt.Fprintln(w, "Embedded servers, for development only; their data is gone when this command ends:")
	for _, m := range catalog.All {
		where, _, _ := strings.Cut(settings[m.Backend.Setting()], "?")
		if where == "" {
			continue
		}
		if os.Getenv(m.Backend.Variable()) != "" {
			where = "not embedded: the server in " + m.Backend.Variable()
		}
		fmt.Fprintf(w, "  %-6s %s\n", m.Name, where)
	}
}

// Settings returns those that point the app at its servers.
func (s *Sandbox) Settings() map[string]string { return s.stack.Settings() }

// Command returns a command that runs the app on its servers, with further settings.
func (s *Sandbox) Command(settings map[string]string) *exec.Cmd {
	all := s.Settings()
	for _, m := range s.Modules() {
		for key, value := range m.Dev {
			all[m.Section+"."+key] = value
		}
	}
	maps.Copy(all, settings)
	cmd := exec.Command(s.binary)
	cmd.Dir = s.Dir
	Configure(cmd, all)
	return cmd
}

// Close stops the servers.
func (s *Sandbox) Close() error { return errors.Join(s.stack.Close(), os.RemoveAll(s.Scratch)) }
