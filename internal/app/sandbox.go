package app

import (
	"cmp"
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

	owner   string // the directory whose databases it uses, if not its own
	binary  string
	program library.Program
	stack   *devstack.Stack
	own     *devstack.Pool // nil if it shares its servers
}

// Open builds the app in dir and starts servers for it alone, reporting to log.
func Open(ctx context.Context, dir string, log io.Writer) (*Sandbox, error) {
	pool := devstack.NewPool("")
	s, err := open(ctx, dir, log, pool, "")
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	s.own = pool
	describe(log, s.Settings())
	fmt.Fprint(log, s.Advice())
	return s, nil
}

// OpenBeside builds another app on the servers that Open has started. It has databases of its own.
func (s *Sandbox) OpenBeside(ctx context.Context, dir string, log io.Writer) (*Sandbox, error) {
	return open(ctx, dir, log, s.own, "")
}

// OpenEarlier is OpenBeside for another version of the same app, which shares its databases too.
func (s *Sandbox) OpenEarlier(ctx context.Context, dir string, log io.Writer) (*Sandbox, error) {
	return open(ctx, dir, log, s.own, s.Dir)
}

func open(ctx context.Context, dir string, log io.Writer, pool *devstack.Pool, owner string) (*Sandbox, error) {
	a, err := Find(ctx, dir)
	if err != nil {
		return nil, err
	}
	if err := a.CheckServers(); err != nil {
		return nil, err
	}
	s, err := a.Build(ctx, log)
	if err != nil {
		return nil, err
	}
	s.owner = owner
	if err := s.Attach(pool); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// CheckServers reports a server that the app needs and cannot be given, which is better said before a long build.
func (a *App) CheckServers() error {
	for _, m := range a.Modules() {
		if m.Backend != "" && !m.Backend.Embedded() {
			if _, err := devstack.Start(m.Backend); err != nil {
				return err
			}
		}
	}
	return nil
}

// Build makes a development build. The caller must close it.
func (a *App) Build(ctx context.Context, log io.Writer) (_ *Sandbox, err error) {
	s := &Sandbox{App: a, Listeners: map[string]string{}, Names: map[string]string{}}
	if s.Scratch, err = os.MkdirTemp("", "scaffold-"); err != nil {
		return nil, err
	}
	if s.binary, s.program, err = a.build(ctx, s.Scratch, log, "-tags="+DevTag, "-ldflags=-w"); err != nil { // a debugger's tables take a third of the link
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Attach reads the app's settings, and gives it servers from the pool.
func (s *Sandbox) Attach(pool *devstack.Pool) error {
	if err := s.readSettings(); err != nil {
		return err
	}
	return s.startServers(pool)
}

// Caveat says that SQLite stands in for the app's own database, or is "".
func (s *Sandbox) Caveat() string { return s.stack.Caveat() }

// Advice returns lines on what to know about the app's servers, if anything.
func (s *Sandbox) Advice() (lines string) {
	if s.Caveat() != "" {
		lines = s.Caveat() + "\n"
	}
	if slices.Contains(slices.Collect(maps.Values(s.Settings())), "sqlite") && !s.Imports("modules/sqldb/sqlite") {
		lines += linkSQLite
	}
	return lines
}

// HasOtherModules reports whether the build may have gained or lost a module since the app was found.
func (s *Sandbox) HasOtherModules() bool {
	called := catalog.All.Where(func(m *catalog.Module) bool { return s.Calls(m.Package+".Module") || s.Calls(m.Package+"."+m.Named) })
	return !slices.Equal(called, s.Modules())
}

// Calls reports whether the build can call one of the library's functions.
func (s *Sandbox) Calls(function string) bool { return s.program.Calls(function) }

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
func (s *Sandbox) startServers(pool *devstack.Pool) (err error) {
	backends, program := []devstack.Backend{devstack.Named}, s.program
	for _, m := range s.Modules().Where(func(m *catalog.Module) bool { return m.Backend != "" }) {
		// An app with only named ones would refuse the settings of the plain one.
		if m.Named == "" || program.Calls(m.Package+".Module") {
			backends = append(backends, m.Backend)
		}
	}
	s.stack, err = pool.For(cmp.Or(s.owner, s.Dir), backends...)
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
		if driver := settings[m.Section+".driver"]; driver != "" && driver != "sqlite" {
			where = "a private server for " + driver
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
	cmd := exec.Command(s.binary)
	cmd.Dir = s.Dir
	Configure(cmd, s.With(settings))
	return cmd
}

// With returns all that the app is given in development, under further settings.
func (s *Sandbox) With(settings map[string]string) map[string]string {
	all := s.Settings()
	for _, m := range s.Modules() {
		for key, value := range m.Dev {
			all[m.Section+"."+key] = value
		}
	}
	maps.Copy(all, settings)
	return all
}

// Close removes the build, and stops any servers of its own.
func (s *Sandbox) Close() (err error) {
	if s.own != nil {
		err = s.own.Close()
	}
	return errors.Join(err, os.RemoveAll(s.Scratch))
}
