package add

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/settings"
)

const settingsHead = `# Lastcall reads this file from the working directory. The environment overrides it:
# shutdown.wait.min is LASTCALL_SHUTDOWN_WAIT_MIN. An unknown key fails the start.
`

// settings returns the lines of the module's section.
func (m module) settings(service, db string) (string, error) {
	tmpl, err := template.ParseFS(lastcall.Source(), "templates/settings/"+m.name+".yaml.tmpl")
	if err != nil {
		return "", err
	}
	var text strings.Builder
	variable := "LASTCALL_" + strings.ToUpper(strings.ReplaceAll(strings.Join(m.key(), "_"), "-", "_"))
	err = tmpl.Execute(&text, map[string]string{"Service": service, "Name": m.instance, "DB": db, "Variable": variable})
	return text.String(), err
}

// gainsRegistry reports whether the app gets its first registry, and with it
// callers that each keep a list of their own. A fixed sleep covers those already.
func (j *job) gainsRegistry() bool {
	has := func(k kind) bool { return k.registry && j.app.Has(module{kind: k}.option()) }
	fixed := j.record != nil && callerkind.Named(j.record.Callers).Fixed()
	return slices.ContainsFunc(j.modules, func(m module) bool { return m.registry }) && !slices.ContainsFunc(kinds, has) && !fixed
}

// waitForCallers raises the wait's maximum and the deadline to those of
// --callers auto. Figures that are higher stay.
func (j *job) waitForCallers(p *proposal) error {
	auto, file := callerkind.Auto, j.settingsFile()
	text, _, err := p.set.Read(file)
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
		p.notes = append(p.notes, fmt.Sprintf("Spring Cloud callers keep an address for %s. Set shutdown.wait.max to %s and shutdown.timeout to %s in %s, "+
			"which could not be edited: %v.", auto.Cache, auto.Max, auto.Timeout, file, err))
	} else if err := p.set.Write(file, text); err != nil {
		return err
	}
	p.notes = append(p.notes, fmt.Sprintf("In a registry, a stop waits up to %s for callers that keep the address, and can take %s. "+
		"The grace period must be raised wherever the diff has not: %s.", auto.Max, auto.Timeout, auto.GraceAdvice()))
	return nil
}
