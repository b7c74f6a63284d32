package once

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
)

type callerKey struct{}

// WithCaller gives each of the app's users keys of their own. Without it, or for an empty user,
// a repeat must carry the same credentials as the first request.
func WithCaller(ctx context.Context, user string) context.Context {
	return context.WithValue(ctx, callerKey{}, user)
}

var credential = regexp.MustCompile(`(?i)auth|cookie|api-?key|token|tenant|user(-?id|-?name)?$`)

// callerOf returns the user that the app has named or else, so that one caller cannot
// read another's answer by its key, whatever in the request may tell callers apart.
func callerOf(req *http.Request) (user string, signs []string) {
	if user, _ = req.Context().Value(callerKey{}).(string); user != "" {
		return user, nil
	}
	for name, values := range req.Header {
		if credential.MatchString(name) {
			signs = append(signs, digest(append([]string{name}, values...)...))
		}
	}
	slices.Sort(signs)
	host := (&url.URL{Host: req.Host}).Hostname()
	if _, err := netip.ParseAddr(host); err != nil { // a name may be a tenant's; an address is a replica's
		signs = append(signs, host)
	}
	return "", signs
}
