package topic

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

const beaconPattern = "scaffold-dev-*"

// A Beacon lets the topic commands find the Kafka of a running scaffold dev. The zero value shows nothing yet.
type Beacon struct {
	mu    sync.Mutex
	dir   string
	lock  *flock.Flock // held for as long as the process lives
	shown shown
}

type shown struct {
	Brokers string
	Dirs    []string // of the services
}

// Show adds a service, unless it has no brokers.
func (b *Beacon) Show(dir, brokers string) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if brokers == "" || slices.Contains(b.shown.Dirs, dir) {
		return nil
	}
	if b.dir == "" {
		if b.dir, err = os.MkdirTemp("", beaconPattern); err != nil {
			return err
		}
		b.lock = flock.New(filepath.Join(b.dir, "lock"))
		if err := b.lock.Lock(); err != nil {
			return err
		}
	}
	b.shown = shown{brokers, append(b.shown.Dirs, dir)}
	data, err := json.Marshal(b.shown)
	return errors.Join(err, os.WriteFile(filepath.Join(b.dir, "kafka.json"), data, 0o600))
}

// Close removes what it has shown.
func (b *Beacon) Close() error {
	if b.lock == nil {
		return nil
	}
	return errors.Join(b.lock.Close(), os.RemoveAll(b.dir))
}

// findBrokers returns those of the one run of dev or, among several, of the one whose service is in or around the working directory.
func findBrokers() (string, error) {
	var runs []shown
	entries, _ := os.ReadDir(os.TempDir()) // then there is none
	for _, entry := range entries {
		dir := filepath.Join(os.TempDir(), entry.Name())
		var run shown
		if ours, _ := filepath.Match(beaconPattern, entry.Name()); !ours {
			continue
		}
		if data, err := os.ReadFile(filepath.Join(dir, "kafka.json")); err != nil || json.Unmarshal(data, &run) != nil {
			continue
		}
		lock := flock.New(filepath.Join(dir, "lock"))
		if dead, err := lock.TryRLock(); err == nil && !dead {
			runs = append(runs, run)
		}
		lock.Close()
	}
	here, _ := os.Getwd()
	near := slices.DeleteFunc(slices.Clone(runs), func(run shown) bool {
		return !slices.ContainsFunc(run.Dirs, func(dir string) bool {
			return strings.HasPrefix(here+string(filepath.Separator), dir+string(filepath.Separator)) || here == filepath.Dir(dir)
		})
	})
	switch {
	case len(runs) == 0:
		return "", errors.New("no scaffold dev with Kafka is running; start one, or give --brokers")
	case len(runs) == 1:
		return runs[0].Brokers, nil
	case len(near) == 1:
		return near[0].Brokers, nil
	}
	var choices strings.Builder
	for _, run := range runs {
		fmt.Fprintf(&choices, "\n  --brokers %s for %s", run.Brokers, strings.Join(run.Dirs, ", "))
	}
	return "", fmt.Errorf("several runs of scaffold dev have Kafka; choose one:%s", &choices)
}
