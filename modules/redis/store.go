package redis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/probe"
	"github.com/lastcall/lastcall/modules/internal/tracing"
)

// store starts and stops one client.
type store struct {
	client   redis.UniversalClient
	usage    *usage
	dialer   *dialer
	log      *slog.Logger
	check    probe.Check
	sentinel bool
	unusable error // why the settings lead to no server; it fails the start
}

func newStore(src *config.Source, key string, log *slog.Logger, tracer tracing.Tracer) (*store, error) {
	cfg := defaults()
	if err := src.Decode(key, &cfg); err != nil {
		return nil, err
	}
	s := &store{log: log}
	opts := cfg.options()
	var err error
	if opts.TLSConfig, err = cfg.TLS.Client(); err != nil {
		s.unusable = fmt.Errorf("%s.%w", key, err)
	}
	src.Apply(key, opts)
	if s.unusable != nil {
		opts.Dialer = refuse(s.unusable) // rather than send the password in plain text
	}

	s.dialer = newDialer(opts)
	opts.Dialer = s.dialer.dial
	s.usage = &usage{onUse: s.dialer.open}
	hooks := []redis.Hook{s.usage}
	if tracer != nil {
		hooks = append(hooks, spans{tracer})
	}
	s.client = newClient(*opts, hooks...)
	s.usage.pools = s.client.PoolStats
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(&s.usage.upkeep) })
	}
	s.sentinel = opts.MasterName != ""
	s.check = probe.Check{
		Backend:   describe(opts),
		Key:       key,
		Timeout:   cfg.StartTimeout,
		Ping:      s.ping,
		Permanent: permanent,
		Cause:     s.dialer.lastFailure,
	}
	return s, nil
}

func describe(opts *redis.UniversalOptions) string {
	addrs := strings.Join(opts.Addrs, ",")
	switch {
	case opts.MasterName != "":
		return fmt.Sprintf("redis master %q through the sentinels at %s", opts.MasterName, addrs)
	case opts.IsClusterMode || len(opts.Addrs) > 1:
		return "the redis cluster at " + addrs
	default:
		return "redis at " + addrs
	}
}

func (s *store) start(ctx context.Context) error {
	s.dialer.open()
	err := s.unusable
	if err == nil {
		err = s.check.Run(ctx, s.log)
	}
	if err != nil {
		return errors.Join(err, s.close())
	}
	return nil
}

var errUnknownMaster = errors.New("the sentinels know no master of that name")

func (s *store) ping(ctx context.Context) error {
	err := s.client.Ping(ctx).Err()
	switch {
	case err == nil:
		return nil
	case redis.IsPermissionError(err) && strings.Contains(err.Error(), "'ping'"):
		return nil // The user is logged in, with an ACL that leaves out PING.
	case errors.Is(err, redis.Nil):
		return errUnknownMaster
	case strings.Contains(err.Error(), "with args beginning with"):
		return errUnknownCommand
	}
	return err
}

// errUnknownCommand replaces the server's words, which repeat the command's
// arguments: for AUTH, the password.
var errUnknownCommand = errors.New("the server has disabled a command that connecting needs, such as AUTH")

// passing begin the server's errors that waiting can cure.
var passing = []string{"LOADING", "BUSY", "CLUSTERDOWN", "MASTERDOWN", "TRYAGAIN", "max number of clients"}

func permanent(err error) bool {
	if isAnswer(err) {
		return !slices.ContainsFunc(passing, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
	}
	return errors.Is(err, errUnknownMaster) || errors.Is(err, errUnknownCommand)
}

// stop waits before Close, which fails every command in flight at once.
func (s *store) stop(ctx context.Context) error {
	var err error
	if !probe.Until(ctx, s.usage.drained) {
		err = fmt.Errorf("commands cut off: %d (a blocking read such as BRPOP, or a Watch or Conn left open)", s.usage.work().Running)
	}
	return errors.Join(err, s.close())
}

// lookupPatience is how long close waits for a lookup of the master.
const lookupPatience = 250 * time.Millisecond

// close leaves a client behind that is asking sentinels which do not answer:
// Close waits for that lookup's timeout, and then finishes by itself.
func (s *store) close() error {
	if !s.sentinel {
		return s.client.Close()
	}
	closed := make(chan error, 1)
	go func() { closed <- s.client.Close() }()
	select {
	case err := <-closed:
		return err
	case <-time.After(lookupPatience):
		return nil
	}
}
