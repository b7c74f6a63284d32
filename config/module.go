// Package config fills structs from a service's settings.
//
// Each layer overrides the one before: the struct's defaults, lastcall.yaml (or the file
// that LASTCALL_CONFIG names), the files of the profiles in LASTCALL_PROFILE, a [Remote]
// such as Nacos, the environment, [Set], [Adjust].
// The key shutdown.wait.min is LASTCALL_SHUTDOWN_WAIT_MIN in the environment.
// A key that nothing reads is an error, so a typing mistake cannot pass for a
// default.
package config

import (
	"cmp"
	"os"
	"reflect"
	"slices"
	"sync/atomic"

	"go.uber.org/fx"
)

// Module provides the app's *[Source]. lifecycle.Module includes it, so list
// it only in an app that has no lifecycle.Module, and call [Source.Check] there.
func Module() fx.Option {
	return fx.Provide(newSource)
}

// Provide provides a T that is read from the section at key, on top of
// defaults. A service's own settings belong under the key "app".
func Provide[T any](key string, defaults T) fx.Option {
	return fx.Options(
		fx.Provide(func(s *Source) (T, error) {
			value := defaults
			err := s.Decode(key, &value)
			return value, err
		}),
		// Read even if nothing takes a T, or its keys would count as unknown.
		fx.Invoke(func(T) {}),
	)
}

// Set overrides one setting. The value is written as in the environment. Of
// two calls for one key, the later wins.
func Set(key, value string) fx.Option {
	return supply(&override{key: key, text: value})
}

// Adjust lets f change a struct before a module uses it: the module's Config,
// after all other layers, or a struct of the library behind the module, such
// as http.Server. key is the module's section. If no module uses a T under
// that key, the start fails.
func Adjust[T any](key string, f func(*T)) fx.Option {
	return supply(&override{
		key:    key,
		target: reflect.TypeFor[*T](),
		adjust: func(v any) { f(v.(*T)) },
	})
}

// override is one call of Set or, if target is not nil, of Adjust.
type override struct {
	order  uint64
	key    string
	text   string
	target reflect.Type
	adjust func(any)
}

// calls numbers the overrides, because fx shuffles a value group.
var calls atomic.Uint64

func supply(o *override) fx.Option {
	o.order = calls.Add(1)
	return fx.Supply(fx.Annotated{Group: "lastcall.overrides", Target: o})
}

type params struct {
	fx.In
	Overrides []*override `group:"lastcall.overrides"`
	Remote    Remote      `optional:"true"`
}

// Load reads the settings files and the environment as an app that runs in dir
// would. It is for tools and tests; an app takes its *Source from fx.
func Load(dir string) (*Source, error) {
	s := &Source{env: environment(os.Environ()), set: layer{}, planOnly: os.Getenv(planVariable) != ""}
	if err := s.readFiles(dir); err != nil {
		return nil, err
	}
	return s, nil
}

func newSource(p params) (*Source, error) {
	s, err := Load(".")
	if err != nil {
		return nil, err
	}
	slices.SortFunc(p.Overrides, func(a, b *override) int { return cmp.Compare(a.order, b.order) })
	for _, o := range p.Overrides {
		if o.target != nil {
			s.adjustments = append(s.adjustments, adjustment{override: o})
			continue
		}
		s.set[fold(o.key)] = textEntry(o.key, o.text, "config.Set")
	}
	if err := s.fetch(p.Remote); err != nil {
		return nil, err
	}
	return s, nil
}
