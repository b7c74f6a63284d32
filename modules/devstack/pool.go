package devstack

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
)

// A Pool holds the servers of services that run side by side. They share Kafka, Nacos
// and Redis, and each has databases of its own. It is safe for concurrent use.
type Pool struct {
	keep   string
	linked func(driver string) bool // whether the service has the driver

	mu       sync.Mutex
	running  map[string]string // the servers' locations, by name
	closers  []func() error
	closed   bool
	closeErr error
}

// NewPool returns one that keeps its servers' data in the directory keep, for a later pool. With "", it keeps nothing.
func NewPool(keep string) *Pool {
	return &Pool{keep: keep, linked: func(string) bool { return true }, running: map[string]string{}}
}

// For returns the given backends for the service in dir, and starts those that are not running yet. Closing the stack closes the pool.
func (p *Pool) For(dir string, backends ...Backend) (_ *Stack, err error) {
	s := &Stack{pool: p, dir: dir, settings: map[string]string{}}
	for _, b := range slices.Compact(slices.Sorted(slices.Values(backends))) {
		if b == Named {
			err = s.startNamed(dir)
		} else {
			err = s.start(b, string(b))
		}
		if err != nil {
			return nil, fmt.Errorf("devstack: start %s: %w", b, err)
		}
	}
	return s, nil
}

// locate returns where the named server is, once it runs.
func (p *Pool) locate(name string, embed embedder) (location string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return "", errors.New("the servers have been closed")
	}
	if p.running[name] != "" {
		return p.running[name], nil
	}
	var data string
	if p.keep != "" {
		data = filepath.Join(p.keep, unsafeInName.ReplaceAllString(name, "-"))
		if err := os.MkdirAll(data, 0o700); err != nil {
			return "", err
		}
	}
	location, stop, err := embed(data)
	if err == nil {
		p.running[name], p.closers = location, append(p.closers, stop)
	}
	return location, err
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN._-]`)

// owner names a service's directory among those of a pool, in a way that lasts if they are moved together.
func (p *Pool) owner(dir string) string {
	dir, _ = filepath.Abs(dir) // it fails only without a working directory, and then stays as it is
	keep, _ := filepath.Abs(p.keep)
	if rel, err := filepath.Rel(keep, dir); err == nil {
		dir = rel
	}
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(dir)))
}

// Close stops the servers. Later calls return the first one's result.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, stop := range p.closers {
		p.closeErr = errors.Join(p.closeErr, stop())
	}
	p.closed, p.closers = true, nil
	return p.closeErr
}
