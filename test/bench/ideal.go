package main

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// realServers returns the settings for the servers that test/servers has started.
func realServers() []string {
	env := []string{"LASTCALL_ADMIN_ADDR=127.0.0.1:0", "LASTCALL_NACOS_ADVERTISE_IP=127.0.0.1", "LASTCALL_KAFKA_CREATE_TOPICS=true"}
	for setting, variable := range map[string]string{
		"KAFKA_BROKERS": "KAFKA", "NACOS_ADDRS": "NACOS", "ZOOKEEPER_ADDRS": "ZOOKEEPER", "REDIS_ADDRS": "REDIS", "SQL_DRIVER": "SQL_DRIVER", "SQL_DSN": "SQL_DSN",
	} {
		value := os.Getenv("DEVSTACK_" + variable)
		if value == "" {
			check(errors.New("this part needs the real servers: put go run ./test/servers run -- before the command"))
		}
		env = append(env, "LASTCALL_"+setting+"="+value)
	}
	return env
}

// ideal compares a stop with the least that it could take: the wait, and then
// a request that has all of its work still to do.
func (b *bench) ideal() {
	const wait, longest = 1500 * time.Millisecond, 500 * time.Millisecond
	env := append(realServers(), fmt.Sprint("LASTCALL_SHUTDOWN_WAIT_MIN=", wait), fmt.Sprint("LASTCALL_SHUTDOWN_WAIT_MAX=", wait))
	header("Open connections", "Stop time over the ideal of 2 s", "Failed requests")
	for _, open := range []int{0, 10_000} {
		var ratio, failed samples
		for range *rounds {
			s := b.serve("allmodules", env, "-longest", longest.String())
			callers := s.dial(open)
			const warmUp = 2 * time.Second
			var work sync.WaitGroup
			work.Go(func() { must(s.post("/longest", "")) })
			work.Go(func() { failed.add(float64(s.load("/order", "{}", 500, warmUp+wait-100*time.Millisecond))) })
			time.Sleep(warmUp)
			ratio.add(float64(must(s.stop())) / float64(wait+longest))
			work.Wait()
			callers.close()
		}
		row(fmt.Sprint(open), ratio.format(3), failed.formatRange())
	}
}
