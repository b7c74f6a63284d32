// Package dev runs a service on the embedded servers until it is stopped.
package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/plan/draw"
)

// Run builds the service in dir and runs it until it exits, then prints the
// timeline of its stop. The end of ctx cancels the preparations; once the service
// runs, it gets this process's signals.
func Run(ctx context.Context, dir string, stdout, stderr io.Writer) (err error) {
	box, err := app.Open(ctx, dir, stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	settings, err := freeAddrs(box.Listeners)
	if err != nil {
		return err
	}
	reportFile := cmp.Or(box.ReportFile, filepath.Join(box.Scratch, "report.json"))
	settings["shutdown.report"] = reportFile
	// No caller here holds a stale address.
	settings["shutdown.wait.min"], settings["shutdown.wait.max"] = "0s", "0s"

	cmd := box.Command(settings)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	began := time.Now()
	err = supervise(ctx, cmd, stderr, func(ctx context.Context) {
		if app.AwaitReady(ctx, app.ReadyURL(settings["admin.addr"]), settings["http.addr"]) {
			welcome(stdout, box.App, settings)
		}
	})
	// A service that was killed wrote no report; the file may be an earlier run's.
	if report, ok := app.ReadReport(reportFile); ok && report.Began.After(began) {
		fmt.Fprintln(stdout)
		draw.Timeline(stdout, report)
	}
	return err
}
