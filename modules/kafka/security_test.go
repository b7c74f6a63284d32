package kafka_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/test/servers/realserver"
	"github.com/lastcall/lastcall/test/tier"
)

const password = "correct horse"

func login(mechanism, password string) fx.Option {
	return fx.Options(config.Set("kafka.sasl.mechanism", mechanism), config.Set("kafka.sasl.username", realserver.User), config.Set("kafka.sasl.password", password))
}

var mechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}

// onSecuredBrokers runs test against both brokers, which demand the password,
// and with certs also TLS and a client's certificate.
func onSecuredBrokers(t *testing.T, certs *realserver.TLS, test func(t *testing.T, addr string)) {
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		opts := []kfake.Opt{kfake.EnableSASL(), kfake.AllowAutoTopicCreation()}
		for _, mechanism := range mechanisms {
			opts = append(opts, kfake.Superuser(mechanism, realserver.User, password))
		}
		if certs != nil {
			opts = append(opts, kfake.TLS(must(config.TLS{CAFile: certs.CA, CertFile: certs.Cert, KeyFile: certs.Key}.Server())))
		}
		test(t, newFaultyBroker(t, opts...).addrs)
	})
	t.Run("Apache Kafka", func(t *testing.T) {
		t.Parallel()
		test(t, realserver.ForTest(t, realserver.Kafka, realserver.Options{Password: password, TLS: certs}).Addr())
	})
}

// secured leaves the topic for the broker to create, since the test's own client cannot log in.
func secured(t *testing.T, addr string) *broker {
	return &broker{t: t, addrs: addr, topic: "topic-" + rand.Text(), group: "group-" + rand.Text()}
}

func roundTrip(t *testing.T, addr string, opts ...fx.Option) {
	t.Helper()
	var p *kafka.Producer
	b, l := secured(t, addr), newLedger(t)
	app := b.consume(l.record(succeed), fx.Populate(&p), config.Set("kafka.start_timeout", "1m"), config.Set("kafka.create_topics", "true"), fx.Options(opts...))
	check(p.Send(t.Context(), numbered(b.topic, 0)))
	l.await(1)
	haltCleanly(t, app)
	wantNoPassword(t, app.Logs())
}

func wantNoPassword(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, "horse") {
		t.Errorf("the password is shown: %s", text)
	}
}

// wantRefusal checks that the start fails without waiting, and keeps the password to itself.
func wantRefusal(t *testing.T, addr, cause string, opts ...fx.Option) {
	t.Helper()
	b := secured(t, addr)
	for _, step := range []fx.Option{b.subscription(succeed), fx.Options(b.module(), fx.Invoke(func(*kafka.Producer) {}))} {
		text, app := startError(t, step, config.Set("kafka.start_timeout", "1h"), fx.Options(opts...))
		wantText(t, text, "cannot use kafka at "+addr, cause)
		wantNoPassword(t, text+app.Logs())
	}
}

// wantHint is for a mistake that looks like a broker that is not up yet.
func wantHint(t *testing.T, addr, hint string, opts ...fx.Option) {
	t.Helper()
	app := apptest.New(t, secured(t, addr).subscription(succeed), fx.Options(opts...))
	started := make(chan error, 1)
	go func() { started <- app.Start(t.Context()) }()
	awaitLog(t, app, hint)
	app.Container.Fail(errBroken)
	if await(t, "the start", started) == nil {
		t.Error("the start succeeded")
	}
	wantText(t, app.Logs(), "kafka at "+addr)
	wantNoPassword(t, app.Logs())
}

func TestABrokerThatDemandsALogin(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	onSecuredBrokers(t, nil, func(t *testing.T, addr string) {
		for _, mechanism := range mechanisms {
			t.Run(mechanism, func(t *testing.T) {
				roundTrip(t, addr, login(mechanism, password))
				wantRefusal(t, addr, "SASL", login(mechanism, "wrong horse"))
				wantRefusal(t, addr, "SASL", login(mechanism, password), config.Set("kafka.sasl.username", "nobody"))
			})
		}
		wantHint(t, addr, "kafka.sasl")
		wantHint(t, addr, "kafka.tls", login("PLAIN", password), config.Set("kafka.tls.enabled", "true"), config.Set("kafka.start_timeout", "1s"))
	})
}

func TestABrokerThatDemandsTLS(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	ca, cert, key := apptest.Certs(t)
	secret := filepath.Join(t.TempDir(), "password")
	check(os.WriteFile(secret, []byte(password+"\n"), 0o600))
	account := fx.Options(login("scram-sha-512", ""), config.Set("kafka.sasl.password_file", secret))
	trust := config.Set("kafka.tls.ca_file", ca)
	identity := fx.Options(config.Set("kafka.tls.cert_file", cert), config.Set("kafka.tls.key_file", key))

	onSecuredBrokers(t, &realserver.TLS{CA: ca, Cert: cert, Key: key, Mutual: true}, func(t *testing.T, addr string) {
		roundTrip(t, addr, account, trust, identity)
		roundTrip(t, addr, login("PLAIN", password), trust, identity)
		wantRefusal(t, addr, "SASL", login("PLAIN", "wrong horse"), trust, identity)
		wantRefusal(t, addr, "unknown authority", account, identity)
		wantRefusal(t, addr, "not elsewhere.test", account, trust, identity, config.Set("kafka.tls.server_name", "elsewhere.test"))
		wantHint(t, addr, "tls", account, trust)
		wantHint(t, addr, "kafka.tls", account)
	})
}
