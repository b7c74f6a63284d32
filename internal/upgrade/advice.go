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
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/internal/settings"
)

// settingsAdvice tells a service where its settings fall short of today's
// defaults. They are not changed for it, since a longer stop needs a longer
// grace period, which may be set where only its owner can see.
func settingsAdvice(dir, root string, imports []string) (string, error) {
	data, err := os.ReadFile(filepath.Join(dir, settings.File))
	if errors.Is(err, fs.ErrNotExist) {
		data, err = os.ReadFile(filepath.Join(root, settings.File))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	record, err := generate.ReadRecord(root)
	generated := err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	get := func(key string) string { return settings.Get(string(data), key) }
	below := func(key string, wanted callerkind.Seconds) bool {
		d, _ := time.ParseDuration(get(key)) // 0 if unset, and every default is lower than any that is wanted
		return d < wanted.Duration()
	}
	uses := func(registry string) bool {
		return record.Has(registry) || slices.Contains(imports, library.Module+"/modules/"+registry)
	}
	registersIn := func(registry string) bool { return uses(registry) && get(registry+".register") != "false" }

	var advice []string
	switch kind, auto := callerkind.Named(record.Callers), callerkind.Auto; {
	case kind.Fixed() && below("shutdown.wait.min", kind.Min):
		advice = append(advice, fmt.Sprintf("Set shutdown.wait.min and shutdown.wait.max to %s, and run \"scaffold graph --update\": "+
			"a Nacos cluster takes up to 3s to agree before the callers' cache begins to run out.", kind.Min))
	case !kind.Fixed() && (registersIn("nacos") || registersIn("zookeeper")) && below("shutdown.wait.max", auto.Max):
		advice = append(advice, fmt.Sprintf("Spring Cloud and Ribbon callers keep an address for up to %s, and lose calls when the wait ends sooner. "+
			"Unless you have none, set shutdown.wait.max to %s and shutdown.timeout to %s, raise the grace period (%s), "+
			`and run "scaffold graph --update". A stop still ends as soon as its callers have left.`, auto.Cache, auto.Max, auto.Timeout, auto.GraceAdvice()))
	}
	if uses("nacos") && get("nacos.namespace") == "" && hasEmptyNamespace(root) {
		advice = append(advice, "With no nacos.namespace, the service now uses public. On Alibaba's Nacos 2, services and clients of the release that "+
			"it had are in a namespace with no name, and will not find it, nor it them. CHANGELOG.md in Lastcall's source says how to move.")
	}
	if generated && get("shutdown.on_hangup") == "" {
		advice = append(advice, "Set shutdown.on_hangup to true, so that a closed terminal is a graceful stop, or to false if the service uses SIGHUP itself.")
	}
	if len(advice) == 0 {
		return "", nil
	}
	return "\nTo change in " + settings.File + ":\n- " + strings.Join(advice, "\n- ") + "\n", nil
}

// hasEmptyNamespace reports whether the service's copy of the library is one
// that sent Nacos an empty namespace. That release judged no callers either.
func hasEmptyNamespace(root string) bool {
	sums, err := library.ReadSums(os.DirFS(filepath.Join(root, library.Dir)))
	return err == nil && sums["lifecycle/callers.go"] == ""
}
