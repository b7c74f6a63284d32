package httpserver_test

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/httpserver"
	"github.com/lastcall/lastcall/modules/internal/apptest"
)

func TestTheAppsHandlerCanWrapTheMux(t *testing.T) {
	app := apptest.Start(t, httpserver.Module(),
		fx.Provide(func(mux *http.ServeMux) http.Handler { return http.StripPrefix("/api", mux) }),
		fx.Invoke(func(mux *http.ServeMux) { mux.HandleFunc("/orders", ok) }))
	s := service{url: "http://" + app.Container.Addr("http").String(), client: http.DefaultClient}
	if got := s.post("/api/orders"); got != "ok" {
		t.Error(got)
	}
}

func TestTurnAwaySaysThatTheRequestCanBeSentElsewhere(t *testing.T) {
	w := httptest.NewRecorder()
	httpserver.TurnAway(w)
	if w.Code != http.StatusServiceUnavailable || w.Header().Get("Retry-After") == "" || w.Header().Get("Lastcall-Safe-To-Resend") != "true" {
		t.Errorf("got %d %v", w.Code, w.Header())
	}
}

func TestMistakesSayWhatToChange(t *testing.T) {
	taken := serve(t, plain, ok).addr
	for want, option := range map[string]fx.Option{
		`write it as ":8080"`:              config.Set("http.addr", "8080"),
		"in use; the setting is http.addr": config.Set("http.addr", taken),
		"needs tls.cert_file":              config.Set("http.tls.enabled", "true"),
	} {
		if err := apptest.New(t, httpserver.Module(), option).Start(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestItCanDemandAClientCertificate(t *testing.T) {
	ca, cert, key := apptest.Certs(t)
	s := serve(t, plain, ok, config.Set("http.tls.ca_file", ca), config.Set("http.tls.cert_file", cert), config.Set("http.tls.key_file", key))
	for files, want := range map[config.TLS]bool{{CAFile: ca}: false, {CAFile: ca, CertFile: cert, KeyFile: key}: true} {
		c := must(tls.Dial("tcp", s.addr, must(files.Client())(t)))(t)
		_, _ = io.WriteString(c, request)
		if _, err := c.Read(make([]byte, 1)); (err == nil) != want {
			t.Errorf("with %+v: %v", files, err)
		}
		c.Close()
	}
}
