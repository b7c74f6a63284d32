package main

import (
	"io"
	"net/http"
	"strings"

	"go.uber.org/fx"
)

type checkoutParams struct {
	fx.In
	Mux     *http.ServeMux
	Billing *http.Client `name:"billing"`
}

var checkout = fx.Invoke(func(p checkoutParams) {
	p.Mux.HandleFunc("POST /checkout", func(w http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequestWithContext(r.Context(), "POST", "http://billing/invoices", strings.NewReader(`{"text":"tea"}`))
		resp, err := p.Billing.Do(req)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer resp.Body.Close()
		w.WriteHeader(resp.StatusCode)
		_, _ = io.Copy(w, resp.Body)
	})
})
