package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/client"
	"github.com/lastcall/lastcall/modules/nacos"
)

// callers times the example's stop under callers that follow the registry's
// push, and watches a server's memory as new callers keep coming.
func (b *bench) callers() {
	header("Caller", "Stop, s", "The longest", "Failed calls")
	for _, c := range []struct {
		name string
		gap  time.Duration
		ours bool
	}{
		{"follows the push, 20 calls a second", 50 * time.Millisecond, false},
		{"follows the push, 10 calls a second", 100 * time.Millisecond, false},
		{"our client, 20 calls a second", 50 * time.Millisecond, true},
		{"our client, one call in 3 s", 3 * time.Second, true},
	} {
		var took, failed samples
		longest := 0.0
		for range *rounds {
			stop, lost := b.stopUnderCaller(c.gap, c.ours)
			took.add(stop.Seconds())
			failed.add(float64(lost))
			longest = max(longest, stop.Seconds())
		}
		row(c.name, took.format(2), fmt.Sprintf("%.2f", longest), failed.formatRange())
	}
	fmt.Println()
	b.distinctCallers()
}

func (b *bench) stopUnderCaller(gap time.Duration, ours bool) (took time.Duration, failed int) {
	s := b.serveExample()
	var orders *http.Client
	caller := fx.New(fx.NopLogger, fx.Supply(slog.New(slog.DiscardHandler)), lifecycle.Module(), nacos.Module(), client.Module("orders"),
		config.Set("nacos.addrs", os.Getenv("DEVSTACK_NACOS")), config.Set("nacos.register", "false"), config.Set("client.orders.retries", "0"),
		fx.Populate(fx.Annotate(&orders, fx.ParamTags(`name:"orders"`))),
		config.Adjust("client.orders", func(t *http.Transport) {
			t.Proxy = func(r *http.Request) (*url.URL, error) {
				if !ours { // without its header, ours is a push client like any other
					r.Header.Del("Lastcall-Fails-Over")
				}
				return nil, nil
			}
		}))
	check(caller.Start(b.ctx))
	defer func() { check(caller.Stop(b.ctx)) }()

	sending, end := context.WithTimeout(b.ctx, 2*time.Minute)
	var calls sync.WaitGroup
	calls.Go(func() {
		for tick := time.Tick(gap); sending.Err() == nil; <-tick {
			resp, err := orders.Post("http://orders/orders", "application/json", strings.NewReader(`{"item":"tea","quantity":1}`))
			if err == nil {
				resp.Body.Close()
			}
			if !errors.Is(err, client.ErrNoInstance) && (err != nil || resp.StatusCode != http.StatusAccepted) {
				failed++
			}
		}
	})
	time.Sleep(10 * time.Second)
	took = must(s.stop())
	end()
	calls.Wait()
	return took, failed
}

// distinctCallers sends one request each from 100,000 loopback addresses.
func (b *bench) distinctCallers() {
	s := b.serve("lastcall", nil)
	defer s.kill()
	header("After this many distinct callers", "Resident MB")
	buffer := make([]byte, 4096)
	for n := 1; n <= 100_000; n++ {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, byte(1+n>>16), byte(n>>8), byte(n))}}
		c := must(dialer.Dial("tcp", s.addr))
		exchange(c, buffer)
		check(c.(*net.TCPConn).SetLinger(0)) // or the closed connections would crowd the kernel's table
		c.Close()
		if n%20_000 == 0 {
			row(fmt.Sprint(n), fmt.Sprintf("%.1f", s.residentMB()))
		}
	}
}
