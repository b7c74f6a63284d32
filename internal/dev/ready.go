package dev

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/service"
)

// waitUntilReady asks the admin server or, if there is none, waits for the HTTP
// server to listen. It returns false if ctx ends first.
func waitUntilReady(ctx context.Context, adminAddr, httpAddr string) bool {
	for ctx.Err() == nil {
		switch {
		case adminAddr != "" && answersReady(ctx, adminAddr),
			adminAddr == "" && (httpAddr == "" || listens(ctx, httpAddr)):
			return true
		}
		select {
		case <-ctx.Done():
		case <-time.After(50 * time.Millisecond):
		}
	}
	return false
}

func answersReady(ctx context.Context, addr string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/readyz", nil)
	if err != nil {
		return false
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func listens(ctx context.Context, addr string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// welcome says what to try. It is one write, so that no log line lands inside it.
func welcome(w io.Writer, svc *service.Service, adminAddr, httpAddr string) {
	var tries []string
	if httpAddr != "" {
		if svc.Imports(svc.Module + "/internal/orders") { // the sample is still there
			tries = append(tries, fmt.Sprintf(`curl http://%s/orders -d '{"item":"tea","quantity":2}'`, httpAddr))
		} else {
			tries = append(tries, fmt.Sprintf("curl http://%s/", httpAddr))
		}
	}
	if adminAddr != "" {
		tries = append(tries, fmt.Sprintf("curl http://%s/metrics", adminAddr))
	}
	text := "\nRunning. Ctrl-C stops it and shows the timeline."
	if len(tries) > 0 {
		text += " Try:\n\n  " + strings.Join(tries, "\n  ")
	}
	fmt.Fprint(w, text+"\n\n")
}
