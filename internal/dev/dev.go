// Package dev runs a service on the embedded servers until it is stopped.
package dev

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/lastcall/lastcall/internal/progress"
	"github.com/lastcall/lastcall/internal/render"
	"github.com/lastcall/lastcall/internal/service"
	"github.com/lastcall/lastcall/lifecycle"
)

// Run builds the service in dir and runs it until it exits, then prints the
// timeline of its stop. It makes dir the working directory. The end of ctx
// cancels the preparations; once the service runs, it gets this process's signals.
func Run(ctx context.Context, dir string, stdout, stderr io.Writer) (err error) {
	scratch, err := os.MkdirTemp("", "scaffold-dev-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	svc, binary, err := build(ctx, dir, scratch, stderr)
	if err != nil {
		return err
	}
	if err := os.Chdir(svc.Dir); err != nil {
		return err
	}
	cfg, err := readSettings()
	if err != nil {
		return err
	}
	servers, err := startServers(svc.Backends(), cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.close()) }()
	servers.describe(stderr)

	wanted := map[string]string{}
	if svc.Uses("httpserver") {
		wanted["http.addr"] = cfg.http.Addr
	}
	if svc.Uses("admin") {
		wanted["admin.addr"] = cfg.admin.Addr
	}
	settings, err := freeAddrs(wanted)
	if err != nil {
		return err
	}
	maps.Copy(settings, servers.settings)
	reportFile := cmp.Or(cfg.shutdown.Report, filepath.Join(scratch, "report.json"))
	settings["shutdown.report"] = reportFile

	cmd := svc.Command(binary, settings)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	began := time.Now()
	err = supervise(ctx, cmd, stderr, func(ctx context.Context) {
		if waitUntilReady(ctx, settings["admin.addr"], settings["http.addr"]) {
			welcome(stdout, svc, settings["admin.addr"], settings["http.addr"])
		}
	})
	// A service that was killed wrote no report; the file may be an earlier run's.
	if report, ok := readReport(reportFile); ok && report.Began.After(began) {
		fmt.Fprintln(stdout)
		render.Timeline(stdout, report)
	}
	return err
}

func build(ctx context.Context, dir, outDir string, log io.Writer) (svc *service.Service, binary string, err error) {
	err = progress.Step(log, "Building", func(note func(string)) error {
		if svc, err = service.Inspect(ctx, dir, note); err != nil {
			return err
		}
		binary, err = svc.Build(ctx, outDir, note)
		return err
	})
	return svc, binary, err
}

func readReport(file string) (report lifecycle.Report, ok bool) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() { // not /dev/stdout
		return report, false
	}
	data, err := os.ReadFile(file)
	ok = err == nil && json.Unmarshal(data, &report) == nil
	return report, ok
}
