package client

import (
	"net/http"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http2"
)

// replaceHTTP2 gives t the HTTP/2 of x/net, if it would otherwise use net/http's
// own copy. In Go 1.26 that copy sends any request again after the server has
// reset its stream with PROTOCOL_ERROR, although it may have run. x/net does so
// only when the server says that it has not: by REFUSED_STREAM, or a GOAWAY.
func replaceHTTP2(t *http.Transport) error {
	if !usesBundledHTTP2(t) {
		return nil
	}
	if err := http2.ConfigureTransport(t); err != nil { //nolint:staticcheck // its successor, Protocols, selects the bundled copy
		return err
	}
	if t.Protocols != nil { // ConfigureTransport offers both versions.
		offered := map[string]bool{"h2": t.Protocols.HTTP2(), "http/1.1": t.Protocols.HTTP1()}
		t.TLSClientConfig.NextProtos = slices.DeleteFunc(slices.Clone(t.TLSClientConfig.NextProtos), func(name string) bool {
			offer, known := offered[name]
			return known && !offer
		})
	}
	return nil
}

// usesBundledHTTP2 follows net/http's rules for a transport that has a dialer.
func usesBundledHTTP2(t *http.Transport) bool {
	switch {
	case t.TLSNextProto["h2"] != nil, strings.Contains(os.Getenv("GODEBUG"), "http2client=0"):
		return false
	case t.Protocols != nil:
		return t.Protocols.HTTP2() || t.Protocols.UnencryptedHTTP2()
	}
	return t.TLSNextProto == nil && t.ForceAttemptHTTP2
}
