package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"

	"github.com/lastcall/lastcall/internal/cmd/drill/proxy"
	"github.com/lastcall/lastcall/modules/devstack"
)

// proxies stand before the backends. The named servers of a kind fail together with the plain one.
type proxies map[devstack.Backend]*proxy.Proxy

// detour returns the settings that lead a replica to its servers through the proxies.
func (all proxies) detour(servers map[string]string) (map[string]string, error) {
	settings := map[string]string{}
	for _, b := range backends {
		last := strings.TrimPrefix(b.Setting(), string(b))
		for key, location := range servers {
			section, locates := strings.CutSuffix(key, last)
			if !locates || !strings.HasPrefix(section+".", string(b)+".") {
				continue
			}
			p := cmp.Or(all[b], proxy.New())
			through, err := detourOf(p, b, servers[section+".driver"], location)
			if through != "" || err != nil {
				all[b], settings[key] = p, through
			}
			if err != nil {
				return nil, fmt.Errorf("put a proxy before %s: %w", section, err)
			}
		}
	}
	return settings, nil
}

// detourOf returns "" for a database that is not reached over TCP.
func detourOf(p *proxy.Proxy, b devstack.Backend, driver, location string) (_ string, err error) {
	if b == devstack.SQL {
		return detourDatabase(p, driver, location)
	}
	addrs := strings.Split(strings.ReplaceAll(location, " ", ""), ",")
	for i := 0; i < len(addrs) && err == nil; i++ {
		switch b {
		case devstack.Kafka:
			addrs[i], err = p.ForwardKafka(addrs[i])
		case devstack.Nacos:
			addrs[i], err = p.Forward(addrs[i], constant.RpcPortOffset)
		default:
			addrs[i], err = p.Forward(addrs[i])
		}
	}
	return strings.Join(addrs, ","), err
}

var errBadDSN = errors.New("its DSN cannot be read") // the parsers' errors may quote a password

func detourDatabase(p *proxy.Proxy, driver, dsn string) (string, error) {
	switch driver {
	case "mysql":
		c, err := mysql.ParseDSN(dsn)
		if err != nil {
			return "", errBadDSN
		}
		if c.Net != "tcp" {
			return "", nil
		}
		c.Addr, err = p.Forward(c.Addr)
		return c.FormatDSN(), err
	case "postgres":
		c, err := pgconn.ParseConfig(dsn)
		if err != nil {
			return "", errBadDSN
		}
		if network, _ := pgconn.NetworkAddress(c.Host, c.Port); network != "tcp" {
			return "", nil
		}
		front, err := p.Forward(net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))))
		if u, notURL := url.Parse(dsn); notURL == nil && u.Host != "" {
			u.Host = front
			return u.String(), err
		}
		return dsn + " host=127.0.0.1 port=" + portOf(front), err
	}
	return "", nil
}

func (all proxies) backends() []devstack.Backend { return slices.Sorted(maps.Keys(all)) }

// A Fault is one that the drill has brought about.
type Fault struct {
	Backend devstack.Backend `json:"backend,omitempty"` // none for a kill
	Mode    string           `json:"mode"`
	Replica int              `json:"replica,omitempty"` // that was being stopped
	// Start counts from the drill's own, and Recovery from the fault's end.
	Start    time.Duration `json:"start_ns"`
	Duration time.Duration `json:"duration_ns"`
	Recovery time.Duration `json:"recovery_ns"`
	Cost     int           `json:"cost"` // requests that failed, as it explains
}

func (f Fault) String() string {
	if f.Backend == "" {
		return fmt.Sprint("kill of replica ", f.Replica)
	}
	if f.Replica == 0 {
		return fmt.Sprintf("%s:%s while serving", f.Backend, f.Mode)
	}
	return fmt.Sprintf("%s:%s in the stop of replica %d", f.Backend, f.Mode, f.Replica)
}

func (f Fault) end() time.Duration { return f.Start + f.Duration + f.Recovery }

func (f Fault) overlaps(from, until time.Duration) bool { return from < f.end() && until > f.Start }

// explains reports whether a service could not have helped a failure. No outage of a store excuses a connection that it refuses or drops.
func (f Fault) explains(o outcome) bool {
	status, answered := strings.CutPrefix(o.kind, "status ")
	switch {
	case !f.overlaps(o.due, o.due+o.took):
		return false
	case f.Backend == "" && o.replica == f.Replica:
		return true
	case f.Backend == "" && o.due > f.Start+time.Second: // others may have been calling it at that moment
		return false
	case answered:
		return status[0] == '5' || slices.Contains([]string{"429", "Unavailable", "ResourceExhausted", "Aborted", "Internal", "Unknown"}, status)
	case o.kind == unlisted || o.kind == refused && o.replica == f.Replica: // callers could not hear that it was leaving
		return (f.Backend == devstack.Nacos || f.Backend == devstack.ZooKeeper) && f.Mode != string(proxy.Slow)
	}
	return o.kind == timedOut || o.kind == overload
}

// fail returns once the outage is over. Callers lose their registry with the replicas, and keep the lists that they have.
func (d *drill) fail(ctx context.Context, r round, stopping int) Fault {
	f := Fault{Backend: r.outage.Backend, Mode: string(r.outage.Mode), Replica: stopping, Start: d.clock.now(), Duration: r.lasts}
	if string(f.Backend) == d.registry.name && r.outage.Mode != proxy.Slow {
		d.view.hold(true)
	}
	d.proxies[f.Backend].Set(r.outage.Mode)
	sleep(ctx, r.lasts)
	d.proxies[f.Backend].Set(proxy.Well)
	return f
}

// relist lets callers follow the registry again, once it has every replica that serves.
func (d *drill) relist(ctx context.Context) bool {
	defer d.view.hold(false)
	return await(ctx, d.Timeout, func() bool {
		listed, _ := d.view.latest()
		return !slices.ContainsFunc(d.fleet.all(), func(r *replica) bool { return !r.signalled.Load() && !slices.Contains(listed, r) })
	})
}

// recover waits until the service works as before the fault, which explains nothing from then on.
func (d *drill) recover(ctx context.Context, f Fault, listed bool) {
	const calm = 500 * time.Millisecond
	over := f.Start + f.Duration
	switch {
	case d.record.cutShort != nil:
	case !listed:
		d.record.cutShort = noRecovery(f, "a replica was not listed again", d.Timeout)
	case d.offsets != nil && !d.offsets.catchUp(ctx, d.Timeout):
		d.record.cutShort = noRecovery(f, "a partition still had messages waiting, and no commit", d.Timeout)
	case !await(ctx, d.Timeout, func() bool { return d.clock.now() > max(over, d.callers.lastFailure())+calm }):
		d.record.cutShort = noRecovery(f, "requests still failed", d.Timeout)
	}
	f.Recovery = d.clock.now() - over
	d.record.faults = append(d.record.faults, f)
}
