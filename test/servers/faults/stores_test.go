//go:build linux

package faults

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

var guarded = realserver.Options{Password: password}

func sqlBackend(kind realserver.Kind) func(*testing.T) backend {
	return func(t *testing.T) backend {
		server := realserver.ForTest(t, kind, guarded)
		driver, dsn := server.DSN()
		return backend{"sql", []*realserver.Server{server}, []string{"SQL_DRIVER=" + driver, "SQL_DSN=" + dsn, "SQL_START_TIMEOUT=5m"}}
	}
}

func redisBackend(servers []*realserver.Server, settings ...string) backend {
	b := backend{step: "redis", servers: servers}
	b.settings = append(slices.Clip(settings), "REDIS_ADDRS="+b.addr(), "REDIS_PASSWORD="+password, "REDIS_START_TIMEOUT=5m")
	return b
}

var stores = map[string]func(*testing.T) backend{
	"postgres": sqlBackend(realserver.Postgres),
	"mariadb":  sqlBackend(realserver.MariaDB),
	"redis": func(t *testing.T) backend {
		return redisBackend([]*realserver.Server{realserver.ForTest(t, realserver.Redis, guarded)})
	},
	"redis cluster": func(t *testing.T) backend {
		return redisBackend(realserver.RedisCluster(t, guarded), "REDIS_CLUSTER=true")
	},
	"redis sentinel": func(t *testing.T) backend {
		sentinel, master, replica := realserver.RedisSentinel(t, guarded, realserver.Options{})
		return redisBackend([]*realserver.Server{master, replica, sentinel}, "REDIS_SENTINEL_MASTER="+realserver.Master)
	},
}

func TestStores(t *testing.T) {
	t.Parallel()
	// Not t.Parallel, which would allow one for each core: they mostly wait.
	var running sync.WaitGroup
	for name, open := range stores {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				s := &store{backend: open(t)}
				s.atStart(t)
				s.whileServing(t)
				s.duringTheStop(t)
				t.Run("every write that was acknowledged is there", s.holdsItsKeys)
			})
		})
	}
	running.Wait()
}

// A store is a backend, and the writes that services have acknowledged to it.
type store struct {
	backend
	last         int
	acknowledged []int
}

func (s *store) newKey() int {
	s.last++
	return s.last
}

func (s *store) write(svc *service) (status int) {
	key := s.newKey()
	if status = svc.call("add", key); status == http.StatusOK {
		s.acknowledged = append(s.acknowledged, key)
	}
	return status
}

// works waits for several writes, whose keys are spread over a cluster's nodes.
func (s *store) works(svc *service) {
	svc.t.Helper()
	for range 10 {
		await(svc.t, "a write succeeds", func() bool { return s.write(svc) == http.StatusOK })
	}
}

func (s *store) working(t *testing.T, settings ...string) *service {
	t.Helper()
	svc := s.start(t, settings...)
	s.works(svc)
	return svc
}

func (s *store) holdsItsKeys(t *testing.T) {
	svc := s.working(t)
	for _, key := range s.acknowledged {
		await(t, "an acknowledged key is found", func() bool { return svc.call("has", key) == http.StatusOK })
	}
	if status := svc.call("has", s.newKey()); status != http.StatusInternalServerError {
		t.Errorf("a key that was never written got %d", status)
	}
	svc.stopsCleanly()
}

func (s *store) atStart(t *testing.T) {
	brief := strings.ToUpper(s.step) + "_START_TIMEOUT=1s"
	t.Run("down at start: it fails and names the address", func(t *testing.T) {
		s.down(t)
		s.launch(t, brief).failsToStart("cannot reach", s.addr(), "connection refused")
		s.launch(t).stopsWhileStarting()
	})
	t.Run("frozen at start: it fails and names the address", func(t *testing.T) {
		s.freeze(t)
		s.launch(t, brief).failsToStart("cannot reach", s.addr(), "no answer")
		s.launch(t).stopsWhileStarting()
	})
	t.Run("restarted at start: it waits", func(t *testing.T) {
		up := s.down(t)
		svc := s.launch(t)
		svc.says("waiting for")
		up()
		svc.awaitStarted()
		s.works(svc)
		svc.stopsCleanly()
	})
}

func (s *store) whileServing(t *testing.T) {
	for name, fault := range map[string]func(*testing.T) func(){"down": s.down, "frozen": s.freeze} {
		t.Run(name+" while serving: writes fail, then recover", func(t *testing.T) {
			svc := s.working(t)
			mend := fault(t)
			if status := s.write(svc); status != http.StatusInternalServerError {
				t.Errorf("a write got %d", status)
			}
			mend()
			s.works(svc)
			svc.stopsCleanly()
		})
	}
	t.Run("restarted while serving: idle connections are replaced", func(t *testing.T) {
		svc := s.working(t)
		s.down(t)()
		s.works(svc)
		svc.stopsCleanly()
	})
}

func (s *store) duringTheStop(t *testing.T) {
	t.Run("down during the stop: the write in flight fails, and the stop is clean", func(t *testing.T) {
		svc := s.working(t)
		finish := svc.hold("add", s.newKey())
		svc.terminate()
		s.down(t)
		finish(http.StatusInternalServerError)
		svc.exits(0)
	})
	t.Run("frozen during the stop: an idle service stops cleanly", func(t *testing.T) {
		svc := s.working(t)
		s.freeze(t)
		svc.stopsCleanly()
	})
	t.Run("frozen during the stop: the write in flight is reported as abandoned", func(t *testing.T) {
		svc := s.working(t, "SHUTDOWN_TIMEOUT=4s")
		finish := svc.hold("insist", s.newKey())
		s.freeze(t)
		svc.terminate()
		finish(0)
		report := svc.exits(1)
		for _, name := range []string{"http", s.step} {
			if step, _ := report.Step(name); step.Outcome == lifecycle.OK || step.Abandoned != 1 {
				t.Errorf("reported %+v", step)
			}
		}
	})
	t.Run("restarted during the stop: the write in flight lands", func(t *testing.T) {
		svc, key := s.working(t), s.newKey()
		finish := svc.hold("insist", key)
		svc.terminate()
		s.down(t)()
		finish(http.StatusOK)
		s.acknowledged = append(s.acknowledged, key)
		if step, _ := svc.exits(0).Step("http"); step.Abandoned != 0 {
			t.Errorf("reported %+v", step)
		}
	})
}
