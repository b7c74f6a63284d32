package nacos

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/loop"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/watchers"
	"github.com/lastcall/lastcall/modules/nacos/internal/naming"
)

const settingsStep = name + ".config" // and its section

// remote is Nacos as the app's source of settings. It reads them while the app is built, before there is
// a logger, and its step follows them from the start on, on one goroutine.
type remote struct {
	cfg       Config
	documents []document // as last read
	accepted  []document // as the service runs on them
	cluster   *naming.Cluster
	missed    error // why an optional source gave the start nothing, or not all

	source *config.Source
	log    *slog.Logger
	// These are for the metrics.
	refused, stale, away atomic.Bool
}

func (r *remote) Section() string { return settingsStep }

func (r *remote) Open(src *config.Source) (_ string, err error) {
	var wanted struct{ Enabled bool }
	if err := src.Decode(settingsStep, &wanted); err != nil || !wanted.Enabled {
		return "", err
	}
	r.cfg = defaults()
	if err := src.Decode(name, &r.cfg); err != nil {
		return "", err
	}
	r.documents, _ = r.cfg.documents(src.Profiles()) // Validate has seen to its errors
	return "Nacos", nil
}

func (r *remote) Fetch() (_ []config.Document, err error) {
	if r.cluster, err = newCluster(r.cfg); err != nil {
		return nil, err
	}
	r.cluster.ForSettings = true
	conn, err := r.cluster.Connect(context.Background(), func(ctx context.Context, conn *naming.Conn) error {
		_, err := r.read(ctx, conn)
		return err
	})
	if err == nil {
		conn.Close()
		err = lack(r.documents)
	} else {
		err = fmt.Errorf("cannot read the settings from Nacos: %w", err)
	}
	if err != nil && !r.cfg.Settings.Optional {
		return nil, fmt.Errorf("%w; to start without, set %s.optional", err, settingsStep)
	}
	r.missed, r.accepted = err, r.documents
	return r.settings()
}

// settings gives an optional source an empty document for each profile, which may have none anywhere else.
func (r *remote) settings() ([]config.Document, error) {
	all, err := settingsOf(r.documents)
	for _, d := range r.documents {
		if d.profile != "" && !d.Found && r.cfg.Settings.Optional && lack(r.documents) != nil {
			all = append(all, config.Document{Profile: d.profile})
		}
	}
	return all, err
}

// read replaces all the documents or none.
func (r *remote) read(ctx context.Context, conn *naming.Conn) (changed bool, err error) {
	now := slices.Clone(r.documents)
	for i, d := range now {
		if now[i].Document, err = conn.Read(ctx, d.Document); err != nil {
			return false, err
		}
	}
	changed, r.documents = !slices.Equal(now, r.documents), now
	return changed, nil
}

func followSettings(c *lifecycle.Container, src *config.Source, r *remote, w watchers.In) {
	if !r.cfg.Settings.Enabled {
		return
	}
	r.source, r.log = src, c.Logger().With("step", settingsStep)
	if w.Metrics != nil {
		w.Metrics.Add(r.samples)
	}
	if r.missed != nil {
		r.log.Warn("starting without settings from Nacos, since "+settingsStep+".optional is set", "error", r.missed)
	}
	var stop func()
	c.Append(lifecycle.Hook{
		Name:        settingsStep,
		Stage:       lifecycle.Store,
		Independent: true,
		OnStart: func(ctx context.Context) error {
			r.log.Info("following the settings in Nacos", "found", r.ids(true), "not_found", r.ids(false))
			stop = loop.Background(ctx, r.keep)
			return nil
		},
		OnStop: func(context.Context) error { stop(); return nil },
	})
}

func (r *remote) ids(found bool) string {
	var ids []string
	for _, d := range r.documents {
		if d.Found == found {
			ids = append(ids, d.DataID)
		}
	}
	return strings.Join(ids, ",")
}

func (r *remote) keep(ctx context.Context) {
	failed := func(err error) {
		if !r.away.Swap(true) {
			r.log.Warn("cannot follow the settings in Nacos; keeping the last good ones", "error", err)
		}
	}
	for {
		conn := reconnect(ctx, r.cluster, r.refresh, failed)
		if conn == nil {
			return
		}
		if r.away.Swap(false) {
			r.log.Info("following the settings in Nacos again")
		}
		err := r.follow(ctx, conn)
		if conn.Close(); ctx.Err() == nil {
			failed(err)
		}
	}
}

func (r *remote) follow(ctx context.Context, conn *naming.Conn) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-conn.Retired():
			return conn.Err()
		case <-conn.Pushed():
		case <-time.After(refreshInterval):
		}
		if err := r.refresh(ctx, conn); err != nil {
			return err
		}
	}
}

// refresh listens before it reads, so that no change falls between the two.
func (r *remote) refresh(ctx context.Context, conn *naming.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	var listened []naming.Document
	for _, d := range r.documents {
		listened = append(listened, d.Document)
	}
	if changed, err := conn.Listen(ctx, listened); err != nil || !changed {
		return err
	}
	changed, err := r.read(ctx, conn)
	if changed {
		r.apply()
	}
	return err
}

func (r *remote) apply() {
	documents, err := r.settings()
	for i, d := range r.accepted {
		if d.Found && !r.documents[i].Found { // its values would fall back on the file's, or the defaults
			err = errors.Join(err, fmt.Errorf("%s has been deleted; put it back, or restart the service to run without it", d.DataID))
		}
	}
	var change config.Change
	if err == nil {
		change, err = r.source.Update(documents)
	}
	r.refused.Store(err != nil)
	if err != nil {
		r.log.Error("refused the settings in Nacos; keeping the last good ones", "error", err)
		return
	}
	r.accepted = r.documents
	r.stale.Store(len(change.NeedRestart) > 0)
	r.log.Info("the settings in Nacos have changed", "applied", strings.Join(change.Applied, ","), "found", r.ids(true))
	if len(change.NeedRestart) > 0 {
		r.log.Warn("settings have changed that need a restart", "keys", strings.Join(change.NeedRestart, ","))
	}
	if len(change.Overridden) > 0 {
		r.log.Warn("settings have changed to no effect, since the environment or the code overrides them", "keys", strings.Join(change.Overridden, ","))
	}
	if change.Panic != nil {
		r.log.Error("a function given to OnChange has failed", "error", change.Panic)
	}
}

func (r *remote) samples() (samples []metric.Sample) {
	for state, set := range map[string]bool{"refused": r.refused.Load(), "needs_restart": r.stale.Load(), "away": r.away.Load()} {
		s := metric.Sample{Name: "lastcall_settings_behind", Help: "1 while the service may not be running on the settings in Nacos, by the reason.", Labels: map[string]string{"reason": state}}
		if set {
			s.Value = 1
		}
		samples = append(samples, s)
	}
	return samples
}
