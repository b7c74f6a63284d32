package admin

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/action"
)

const commandTimeout = 30 * time.Second

// command serves a route that changes state, or shows the settings.
func command(token config.Secret, run func(ctx context.Context, name string) (done string, err error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case token != "" && !bears(r, token):
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send admin.token as Authorization: Bearer TOKEN", http.StatusUnauthorized)
			return
		case token == "" && !isLocal(r):
			http.Error(w, "call this on loopback, or set admin.token", http.StatusForbidden)
			return
		}
		// A caller that hangs up must not leave it half done.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), commandTimeout)
		defer cancel()
		done, err := run(ctx, r.PathValue("name"))
		if _, invalid := errors.AsType[action.Invalid](err); invalid {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, done)
	}
}

// says makes a command of a call that has nothing to tell but that it is done.
func says(done string, run func(context.Context) error) func(context.Context, string) (string, error) {
	return func(ctx context.Context, _ string) (string, error) { return done, run(ctx) }
}

func bears(r *http.Request, token config.Secret) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(given), []byte(token)) == 1
}

// isLocal wants loopback at both ends, since a mesh's sidecar dials the pod's IP
// from a loopback address. It also refuses what a web page or a proxy passes on.
func isLocal(r *http.Request) bool {
	local := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	relayed := r.Header.Get("Origin") + r.Header.Get("Forwarded") + r.Header.Get("X-Forwarded-For")
	return isLoopback(r.RemoteAddr) && isLoopback(local.String()) && relayed == ""
}

func isLoopback(addr string) bool {
	parsed, err := netip.ParseAddrPort(addr)
	return err == nil && parsed.Addr().IsLoopback()
}
