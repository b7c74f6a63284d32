package client_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"go.uber.org/fx"
	"google.golang.org/grpc"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/client"
)

type Billing struct {
	fx.In
	HTTP *http.Client     `name:"billing"`
	GRPC *grpc.ClientConn `name:"billing"`
}

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "paid") }))
	defer server.Close()

	var billing Billing
	app := fx.New(fx.NopLogger, lifecycle.Module(), fx.Populate(&billing),
		client.Module("billing"),
		config.Set("client.billing.addrs", server.Listener.Addr().String()), // in the place of a registry
	)
	if err := app.Start(context.Background()); err != nil {
		log.Print(err)
		return
	}
	resp, err := billing.HTTP.Get("http://billing/invoices/7")
	if err != nil {
		log.Print(err)
		return
	}
	text, _ := io.ReadAll(resp.Body)
	resp.Body.Close()
	fmt.Println(string(text), app.Stop(context.Background()))
	// Output: paid <nil>
}
