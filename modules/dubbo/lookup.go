package dubbo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lastcall/lastcall/modules/internal/directory"
	"github.com/lastcall/lastcall/modules/internal/loop"
	"github.com/lastcall/lastcall/modules/registry"
)

const (
	// lookInterval is how often weights that are warming up are raised, and revisions that could not be read are tried again.
	lookInterval = time.Second
	// mappingInterval is how soon another application that serves the interface is found, while some provider is left.
	mappingInterval = 10 * time.Second
	askTimeout      = 3 * time.Second
	defaultWarmup   = 10 * time.Minute // Dubbo's
)

// A lookup follows one service's providers, in each registry and in both ways. An address counts once.
type lookup struct {
	key     directory.Key
	update  func([]registry.Instance)
	log     *slog.Logger
	changed chan struct{} // gets a token when an application's instances have changed

	// These are for one goroutine at a time.
	stops  []func()
	mapped time.Time       // when the mappings were last read
	warned map[string]bool // by what has failed

	mu        sync.Mutex // guards the rest, and is held while update runs
	listed    map[source][]directory.Entry
	revisions map[revision][]service
	told      []registry.Instance
	started   bool
	doubted   bool // the last provider has left, which is not told before the mappings have been read again
}

// A source is one list in a registry: an application's or, without one, the interface's.
type source struct {
	in          directory.Directory
	application string
}

type revision struct {
	source
	name string
}

func (d *dubbo) Watch(ctx context.Context, text string, update func([]registry.Instance)) (func(), error) {
	key, err := parseKey(text)
	if err != nil {
		return nil, fmt.Errorf("look a provider up: %w", err)
	}
	l := &lookup{
		key: key, update: update, log: d.container.Logger().With("registry", name, "service", text), changed: make(chan struct{}, 1),
		warned: map[string]bool{}, listed: map[source][]directory.Entry{}, revisions: map[revision][]service{},
	}
	for _, in := range d.directories {
		stop, err := in.WatchInterface(ctx, key, l.listener(source{in: in}))
		if err != nil {
			l.stop()
			return nil, err
		}
		l.stops = append(l.stops, stop)
	}
	l.look(ctx, d.directories)
	l.change(func() {
		if l.started = true; len(l.providers(time.Now())) == 0 {
			l.log.Warn("no Triple provider is listed yet for this [GROUP/]INTERFACE[:VERSION]")
		}
	})
	end := loop.Background(ctx, func(ctx context.Context) {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-l.changed:
			case <-time.After(lookInterval):
			}
			l.look(ctx, d.directories)
		}
	})
	return func() { end(); l.stop() }, nil
}

func (l *lookup) stop() {
	for _, stop := range l.stops {
		stop()
	}
}

// listener tells of a provider that has left at once, whatever look is waiting for.
func (l *lookup) listener(from source) func([]directory.Entry) {
	return func(entries []directory.Entry) {
		l.change(func() { l.listed[from] = entries })
		select {
		case l.changed <- struct{}{}:
		default:
		}
	}
}

// change makes one, and tells of the providers if they differ then.
func (l *lookup) change(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	wasStarted := l.started
	do()
	now := l.providers(time.Now())
	if l.doubted = len(now) == 0 && len(l.told) > 0; !l.doubted && l.started && (!wasStarted || !slices.Equal(now, l.told)) {
		l.told = now
		l.update(now)
	}
}

// look does what takes I/O. A failure leaves the providers that are listed by interface.
func (l *lookup) look(ctx context.Context, directories []directory.Directory) {
	l.mu.Lock()
	doubted := l.doubted
	due := doubted || time.Since(l.mapped) > mappingInterval || len(l.told) == 0 && time.Since(l.mapped) > lookInterval
	l.mu.Unlock()
	if due {
		for _, in := range directories {
			l.warn(ctx, "cannot look for the service's applications in "+in.Name(), l.readMapping(ctx, in))
		}
		l.mapped = time.Now()
	}
	for r, instances := range l.unread() {
		limited, cancel := context.WithTimeout(ctx, askTimeout)
		services, err := servicesOf(limited, r.in, r.application, instances[rand.IntN(len(instances))])
		cancel()
		if err == nil {
			l.change(func() { l.revisions[r] = services })
		}
		l.warn(ctx, "cannot read the services of "+r.application+", whose providers are found only if they are listed by interface too", err)
	}
	l.change(func() {
		if doubted && l.doubted {
			l.told = nil
			l.update(nil)
		}
	})
}

// warn logs the first of a run of failures.
func (l *lookup) warn(ctx context.Context, what string, err error) {
	if err != nil && !l.warned[what] && ctx.Err() == nil {
		l.log.Warn(what, "error", err)
	}
	l.warned[what] = err != nil
}

func (l *lookup) readMapping(ctx context.Context, in directory.Directory) error {
	mapping, err := in.Read(ctx, directory.Document{Name: l.key.Interface})
	for _, application := range applicationsIn(mapping) {
		from := source{in, application}
		l.mu.Lock()
		_, watched := l.listed[from]
		l.mu.Unlock()
		if watched {
			continue
		}
		stop, watchErr := in.WatchApplication(ctx, application, l.listener(from))
		if watchErr == nil {
			l.stops = append(l.stops, stop)
		}
		err = errors.Join(err, watchErr)
	}
	return err
}

// unread returns the instances with a Triple port whose revisions have not been read. It forgets those that are no longer in use.
func (l *lookup) unread() map[revision][]directory.Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	used := map[revision][]directory.Entry{}
	for from, instances := range l.listed {
		for _, instance := range instances {
			if name := instance.Params[revisionKey]; from.application != "" && name != "" && name != "0" && triplePort(instance) != 0 { // 0 is that of no services
				used[revision{from, name}] = append(used[revision{from, name}], instance)
			}
		}
	}
	maps.DeleteFunc(l.revisions, func(r revision, _ []service) bool { return used[r] == nil })
	maps.DeleteFunc(used, func(r revision, _ []directory.Entry) bool { return l.revisions[r] != nil })
	return used
}

// providers is called with the lock held.
func (l *lookup) providers(now time.Time) []registry.Instance {
	found := map[string]registry.Instance{}
	add := func(host string, port uint16, s service, started string) {
		if s.Protocol == triple && s.key() == l.key && port != 0 && s.Params["enabled"] != "false" && s.Params["disabled"] != "true" {
			addr := net.JoinHostPort(host, strconv.Itoa(int(port)))
			weight := max(weightOf(s.Params, started, now), found[addr].Weight) // of two that differ, the same one each time
			found[addr] = registry.Instance{Addr: addr, GRPCAddr: addr, Weight: weight, DubboVersion: l.key.Version, DubboGroup: l.key.Group}
		}
	}
	for from, entries := range l.listed {
		for _, e := range entries {
			if from.application == "" {
				add(e.Host, e.Port, service{Name: l.key.Interface, Version: e.Params["version"], Group: e.Params["group"], Protocol: e.Params["protocol"], Params: e.Params}, e.Params["timestamp"])
			}
			for _, s := range l.revisions[revision{from, e.Params[revisionKey]}] {
				add(e.Host, cmp.Or(uint16(max(s.Port, 0)), triplePort(e)), s, e.Params["timestamp"])
			}
		}
	}
	all := slices.SortedFunc(maps.Values(found), func(a, b registry.Instance) int { return strings.Compare(a.Addr, b.Addr) })
	if !slices.ContainsFunc(all, func(in registry.Instance) bool { return in.Weight > 0 }) { // then Dubbo calls them evenly
		for i := range all {
			all[i].Weight = 1
		}
	}
	return all
}

// weightOf follows Dubbo: a provider's weight grows from 1 while its JVM warms up. started is in Unix milliseconds.
func weightOf(params map[string]string, started string, now time.Time) float64 {
	number := func(text string, otherwise int64) int64 {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		return otherwise
	}
	weight, warmup := number(params["weight"], defaultWeight), number(params["warmup"], defaultWarmup.Milliseconds())
	if up := now.UnixMilli() - number(started, 0); weight > 0 && warmup > 0 && up < warmup {
		weight = max(weight*up/warmup, 1)
	}
	return float64(weight)
}
