package app

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/lastcall/lastcall/lifecycle"
)

// ReadyURL returns the readiness probe of the admin server at addr, or "" for none.
func ReadyURL(addr string) string {
	if addr == "" {
		return ""
	}
	return "http://" + addr + "/readyz"
}

// AwaitReady waits for url to answer with success, and for a server to listen
// on addr. Either may be empty. It returns false if ctx ends first.
func AwaitReady(ctx context.Context, url, addr string) bool {
	for ctx.Err() == nil {
		if (url == "" || succeeds(ctx, url)) && (addr == "" || listens(ctx, addr)) {
			return true
		}
		select {
		case <-ctx.Done():
		case <-time.After(25 * time.Millisecond):
		}
	}
	return false
}

func succeeds(ctx context.Context, url string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	req.Close = true
	resp, err := http.DefaultTransport.RoundTrip(req) // follows no redirect
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode/100 == 2
}

func listens(ctx context.Context, addr string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// ReadReport returns the report of a stop, if file holds one.
func ReadReport(file string) (report lifecycle.Report, ok bool) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() { // not /dev/stdout
		return report, false
	}
	data, err := os.ReadFile(file)
	ok = err == nil && json.Unmarshal(data, &report) == nil
	return report, ok
}
