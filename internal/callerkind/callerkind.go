// Package callerkind holds the values of --callers, and the figures that suit each.
package callerkind

import (
	"fmt"
	"slices"
	"time"
)

// Seconds is a time that prints as the settings have it: "65s", not "1m5s".
type Seconds float64

func (s Seconds) String() string { return fmt.Sprintf("%gs", float64(s)) }

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// A Kind says how long callers keep an address, and how a service waits for them.
type Kind struct {
	Name string
	Why  string // a sentence for the settings file
	// Lag is how long the quickest of these callers keep an address, which the
	// wait's minimum has to cover. Cache is the slowest's, for its maximum.
	Lag, Cache Seconds
	// Quiet is 0 for a fixed sleep.
	Min, Quiet, Max, Timeout Seconds
}

// A cache is followed by 3 s, in which a Nacos cluster agrees on the change and pushes it.
var (
	// Auto is the default for a service with a registry.
	Auto = Kind{"auto", "Most hear of a change within 1.5s, and Spring Cloud within 35s", 1.5, 35, 2, 1, 38, 65}
	// Kubernetes is the default for a service without one.
	Kubernetes = Kind{"kubernetes", "Kubernetes endpoints and ingresses follow within seconds", 3, 3, 5, 2, 15, 25}
	// Push has the figures of an app with no settings.
	Push = Kind{"push", "Nacos 2 pushes a change after 0.5s, and retries after 1s", 1.5, 1.5, 2, 1, 10, 25}

	all = []Kind{
		Auto,
		Kubernetes,
		Push,
		{"ribbon", "Ribbon refreshes its list every 30s", 30, 30, 33, 0, 33, 60},
		{"spring-cloud", "Spring Cloud LoadBalancer caches its list for 35s", 35, 35, 38, 0, 38, 70},
	}
)

// Names lists the kinds.
func Names() (names []string) {
	for _, k := range all {
		names = append(names, k.Name)
	}
	return names
}

// Named returns the zero Kind for an unknown name.
func Named(name string) Kind {
	if i := slices.IndexFunc(all, func(k Kind) bool { return k.Name == name }); i >= 0 {
		return all[i]
	}
	return Kind{}
}

// Fixed reports whether the wait for these callers is a fixed sleep.
func (k Kind) Fixed() bool { return k.Max > 0 && k.Min == k.Max }

// Grace is the platform's grace period, in whole seconds.
func (k Kind) Grace() int { return int(k.Timeout) + 5 }

// GraceAdvice tells where the grace period is set.
func (k Kind) GraceAdvice() string {
	return fmt.Sprintf("terminationGracePeriodSeconds: %d in Kubernetes, stop_grace_period: %[1]ds in compose", k.Grace())
}
