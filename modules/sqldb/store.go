package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/internal/metric"
	"github.com/lastcall/lastcall/modules/internal/probe"
	"github.com/lastcall/lastcall/modules/internal/tracing"
)

// store starts and stops one pool of connections.
type store struct {
	db       *sql.DB
	log      *slog.Logger
	check    probe.Check
	unusable error // why the settings lead to no database; it fails the start
}

func newStore(src *config.Source, key string, log *slog.Logger, tracer tracing.Tracer) (*store, error) {
	cfg := defaults()
	if err := src.Decode(key, &cfg); err != nil {
		return nil, err
	}
	database, err := parse(src, key, cfg, log, tracer)
	if err != nil {
		return &store{db: sql.OpenDB(failing{err}), unusable: err}, nil
	}

	var db *sql.DB
	if tracer == nil || database.Traced {
		db = sql.OpenDB(database.Connector)
	} else {
		db = tracer.OpenDB(database.Connector, cfg.Driver)
	}
	db.SetMaxOpenConns(cfg.MaxOpen)
	db.SetMaxIdleConns(cfg.MaxOpen) // The default of 2 reconnects all the time under load.
	db.SetConnMaxIdleTime(cfg.MaxIdleTime)
	db.SetConnMaxLifetime(cfg.MaxLifetime)
	return &store{db: db, log: log, check: probe.Check{
		Backend:   cfg.Driver + " at " + database.Addr,
		Key:       key,
		Timeout:   cfg.StartTimeout,
		Ping:      db.PingContext,
		Permanent: database.Permanent,
	}}, nil
}

func (s *store) start(ctx context.Context) error {
	err := s.unusable
	if err == nil {
		err = s.check.Run(ctx, s.log)
	}
	if err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

// stop waits before Close, which would fail callers that are queued for a
// connection, and again after it, for one that slipped in between: Close does
// not wait for a query or a transaction.
func (s *store) stop(ctx context.Context) error {
	unused := func() bool { return s.db.Stats().InUse == 0 }
	probe.Until(ctx, unused)
	err := s.db.Close()
	if !probe.Until(ctx, unused) {
		return errors.Join(fmt.Errorf("connections still in use: %d (a running query, or a Tx, Rows or Conn left open)", s.db.Stats().InUse), err)
	}
	return err
}

func (s *store) work() lifecycle.Work {
	return lifecycle.Work{Running: int64(s.db.Stats().InUse)}
}

func (s *store) samples(step string) []metric.Sample {
	stats := s.db.Stats()
	return slices.Concat(metric.Pool(step, stats.InUse, stats.Idle), metric.Waits(step, stats.WaitCount, stats.WaitDuration), []metric.Sample{{
		Name: "db_client_connection_max", Help: "The most connections that may be open.",
		Labels: map[string]string{metric.PoolLabel: step}, Value: float64(stats.MaxOpenConnections),
	}})
}
