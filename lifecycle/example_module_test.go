package lifecycle_test

import (
	"context"
	"fmt"

	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/lifecycle"
)

type MailerConfig struct{ Addr string }

type Mailer struct{ addr string }

func (m *Mailer) connect(context.Context) error { fmt.Println("connected to", m.addr); return nil }
func (*Mailer) flush(context.Context) error     { fmt.Println("flushed"); return nil }
func (*Mailer) hangUp()                         {}
func (*Mailer) count() lifecycle.Work           { return lifecycle.Work{} }

var MailerModule = fx.Module("mailer",
	config.Provide("app.mailer", MailerConfig{Addr: "127.0.0.1:25"}),
	fx.Provide(func(c *lifecycle.Container, cfg MailerConfig) *Mailer {
		m := &Mailer{addr: cfg.Addr}
		c.Append(lifecycle.Hook{
			Name:        "mailer",
			Stage:       lifecycle.Client,
			Independent: true,
			OnStart:     m.connect,
			OnStop:      m.flush,
			Force:       m.hangUp,
			Work:        m.count,
		})
		return m
	}),
)

func Example_module() {
	app := fx.New(fx.NopLogger, lifecycle.Module(), MailerModule, fx.Invoke(func(*Mailer) {}))
	fmt.Println(app.Start(context.Background()), app.Stop(context.Background()))
	// Output:
	// connected to 127.0.0.1:25
	// flushed
	// <nil> <nil>
}
