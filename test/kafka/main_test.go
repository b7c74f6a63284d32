//go:build linux

// Package kafka_test runs a service's processes, at the default settings, on a
// cluster of three brokers.
package kafka_test

import (
	"flag"
	"os"
	"testing"

	"github.com/lastcall/lastcall/test/servers/realserver"
)

var long = flag.Bool("long", false, "make 20 restarts, fault each broker in turn, have a 60 s outage, and judge the times")

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		runService(role)
		return
	}
	check(flag.Set("test.parallel", "8")) // The tests mostly wait.
	m.Run()
}

func TestOnThreeBrokers(t *testing.T) {
	c := newCluster(t, realserver.KafkaCluster(t))
	t.Run("healthy", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, *cluster){
			"restarts":                 restartsLoseAndRepeatNothing,
			"an outage, a bad message": onlyABadMessageIsSetAside,
			"a Java member":            aJavaMemberSharesTheGroup,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, c)
			})
		}
	})
	t.Run("faults", func(t *testing.T) { faultsLoseNothing(t, c) })
}

func choose[T any](short, full T) T {
	if *long {
		return full
	}
	return short
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
