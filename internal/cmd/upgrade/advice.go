package upgrade

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/source/settings"
	"github.com/lastcall/lastcall/lifecycle"
)

// settingsAdvice tells a service where its settings fall short of today's
// defaults. They are not changed for it, since a longer stop needs a longer
// grace period, which may be set where only its owner can see.
func (j *job) settingsAdvice() (string, error) {
	data, err := os.ReadFile(filepath.Join(j.Dir, settings.File))
	if errors.Is(err, fs.ErrNotExist) {
		data, err = os.ReadFile(j.set.Path(settings.File))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	get := func(key string) string { return settings.Get(string(data), key) }
	below := func(key string, wanted callerkind.Seconds) bool {
		d, _ := time.ParseDuration(get(key)) // 0 if unset, and every default is lower than any that is wanted
		return d < wanted.Duration()
	}
	registers := slices.ContainsFunc(catalog.All.In(lifecycle.Registry), func(m *catalog.Module) bool {
		return j.uses(m) && get(m.Section+".register") != "false"
	})

	var advice []string
	switch kind, auto := callerkind.Named(j.record.Callers), callerkind.Auto; {
	case kind.Fixed() && below("shutdown.wait.min", kind.Min):
		advice = append(advice, fmt.Sprintf("Set shutdown.wait.min and shutdown.wait.max to %s, and run \"scaffold graph --update\": "+
			"a Nacos cluster takes up to 3s to agree before the callers' cache begins to run out.", kind.Min))
	case !kind.Fixed() && registers && below("shutdown.wait.max", auto.Max):
		advice = append(advice, fmt.Sprintf("Spring Cloud and Ribbon callers keep an address for up to %s, and lose calls when the wait ends sooner. "+
			"Unless you have none, set shutdown.wait.max to %s and shutdown.timeout to %s, raise the grace period (%s), "+
			`and run "scaffold graph --update". A stop still ends as soon as its callers have left.`, auto.Cache, auto.Max, auto.Timeout, auto.GraceAdvice()))
	}
	if j.uses(catalog.All.Named("nacos")) && get("nacos.namespace") == "" && j.copyLacks("lifecycle/callers.go") { // that release sent Nacos an empty namespace
		advice = append(advice, "With no nacos.namespace, the service now uses public. On Alibaba's Nacos 2, services and clients of the release that "+
			"it had are in a namespace with no name, and will not find it, nor it them. CHANGELOG.md in Lastcall's source says how to move.")
	}
	if j.uses(catalog.All.Named("jobs")) && j.copyLacks("modules/jobs/claim.go") {
		advice = append(advice, j.jobsAdvice())
	}
	if j.generated() && !j.uses(catalog.All.Named("logging")) {
		advice = append(advice, `For log.level and log.format, run "scaffold add logging", and delete fxLogger from main.go. For traces, run "scaffold add telemetry".`)
	}
	if j.generated() && get("shutdown.on_hangup") == "" {
		advice = append(advice, "Set shutdown.on_hangup to true, so that a closed terminal is a graceful stop, or to false if the service uses SIGHUP itself.")
	}
	if len(advice) == 0 {
		return "", nil
	}
	return "\nTo change in " + settings.File + ":\n- " + strings.Join(advice, "\n- ") + "\n", nil
}

// copyLacks reports whether the service's copy of the library is from before a file.
func (j *job) copyLacks(file string) bool {
	sums, _ := library.ReadSums(j.set.In(j.runtime.Dir)) // the library's upgrade reports a broken file
	return j.runtime.Copy && len(sums) > 0 && sums[file] == ""
}
