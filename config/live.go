package config

import (
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/fx"
)

// A Live is a section of the settings that follows the app's [Remote]. It is safe for concurrent use.
type Live[T any] struct {
	value atomic.Pointer[T]

	mu        sync.Mutex
	followers []func(T)
}

// Watch is [Provide] for a section that may change while the service runs. It provides a *[Live] of T.
func Watch[T any](key string, defaults T) fx.Option {
	return fx.Options(
		fx.Provide(func(s *Source) (*Live[T], error) { return NewLive(s, key, defaults) }),
		fx.Invoke(func(*Live[T]) {}),
	)
}

// NewLive is [Watch] for a constructor that has the Source.
func NewLive[T any](s *Source, key string, defaults T) (*Live[T], error) {
	read, err := s.decode(key, &defaults)
	if err != nil {
		return nil, err
	}
	l := new(Live[T])
	l.value.Store(&defaults)
	s.mu.Lock()
	defer s.mu.Unlock()
	read.publish = func(v reflect.Value) error { return l.publish(v.Interface().(*T)) }
	return l, nil
}

// Get returns the last good value. Its lists and maps are shared, so leave them unchanged.
func (l *Live[T]) Get() T { return *l.value.Load() }

// OnChange has f called with each later value, one call at a time. Until f returns, no further update is applied.
func (l *Live[T]) OnChange(f func(T)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.followers = append(l.followers, f)
}

func (l *Live[T]) publish(value *T) (err error) {
	l.value.Store(value)
	l.mu.Lock()
	followers := slices.Clone(l.followers)
	l.mu.Unlock()
	for _, f := range followers {
		err = errors.Join(err, unpanicked(func() error { f(*value); return nil }))
	}
	return err
}
