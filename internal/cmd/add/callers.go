package add

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/settings"
	"github.com/lastcall/lastcall/lifecycle"
)

// gainsRegistry reports whether the app gets its first registry, and with it
// callers that each keep a list of their own. A fixed sleep covers those already.
func (j *job) gainsRegistry() bool {
	registries := catalog.All.In(lifecycle.Registry)
	had := slices.ContainsFunc(registries, func(m *catalog.Module) bool { return j.has(m.Plain()) })
	gets := slices.ContainsFunc(registries, func(m *catalog.Module) bool { return slices.Contains(j.modules, m.Plain()) })
	return gets && !had && !callerkind.Named(j.record.Callers).Fixed()
}

// followCallers gives a generated service the figures of its new kind of callers, where its owner has not changed them.
func (j *job) followCallers(was generate.Record) error {
	shutdown := catalog.All.Named("lifecycle").Plain()
	before, beforeErr := generate.AddSection("", was, shutdown)
	after, afterErr := generate.AddSection("", j.record, shutdown)
	merged, _, err := generate.Merge(j.set, change.Files{settings.File: before}, change.Files{settings.File: after})
	return cmp.Or(beforeErr, afterErr, err, j.set.WriteAll(merged)) // after a conflict, waitForCallers still raises what it must
}

// waitForCallers raises the wait's maximum and the deadline to those of
// --callers auto. Figures that are higher stay.
func (j *job) waitForCallers() error {
	auto, file := callerkind.Auto, j.beside(settings.File)
	text, _, err := j.set.Read(file)
	if err != nil {
		return err
	}
	raise := func(key string, to callerkind.Seconds) error {
		if now, err := time.ParseDuration(settings.Get(text, key)); err == nil && now >= to.Duration() {
			return nil
		}
		text, err = settings.Set(text, key, to.String())
		return err
	}
	if err := errors.Join(raise("shutdown.timeout", auto.Timeout), raise("shutdown.wait.max", auto.Max)); err != nil {
		j.notes = append(j.notes, fmt.Sprintf("Spring Cloud callers keep an address for %s. Set shutdown.wait.max to %s and shutdown.timeout to %s in %s, "+
			"which could not be edited: %v.", auto.Cache, auto.Max, auto.Timeout, file, err))
	} else if err := j.set.Write(file, text); err != nil {
		return err
	}
	if own := j.app.Limit("Stop"); own.Place != "" && !own.Unlimited && !own.Overruled && own.Value < auto.Timeout.Duration() {
		j.notes = append(j.notes, fmt.Sprintf("The app's own limit, at %s, still holds. Below %s it cuts the wait short and leaves the server no time to drain, so raise or remove it.", own.Place, auto.Timeout))
	}
	j.notes = append(j.notes, fmt.Sprintf("In a registry, a stop waits up to %s for callers that keep the address, and can take %s. "+
		"The grace period must be raised wherever the diff has not: %s.", auto.Max, auto.Timeout, auto.GraceAdvice()))
	return nil
}
