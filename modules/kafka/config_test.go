package kafka_test

import (
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/modules/kafka"
)

func TestBadSettingsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	b := &broker{addrs: refusingAddr(t), topic: "orders", group: "billing"}
	add := func(sub kafka.Subscription) fx.Option {
		return fx.Invoke(func(cs *kafka.Consumers) error { return cs.Add(sub) })
	}
	for want, option := range map[string]func() fx.Option{
		"entry 1 is not host:port": func() fx.Option { return config.Set("kafka.brokers", "kafka://ada:horse@"+b.addrs) },
		`version is "4"`:           func() fx.Option { return config.Set("kafka.version", "4") },
		"choose PLAIN":             func() fx.Option { return login("MD5", password) },
		"sasl.password too":        func() fx.Option { return login("PLAIN", "") },
		"SCRAM forbids":            func() fx.Option { return login("SCRAM-SHA-256", "horse\a") },
		"tls.ca_file":              func() fx.Option { return config.Set("kafka.tls.ca_file", t.TempDir()+"/none") },
		"choose none, gzip":        func() fx.Option { return config.Set("kafka.producer.compression", "zip") },
		"choose oldest or newest":  func() fx.Option { return set("start_at", "earliest") },
		"buffer is 0":              func() fx.Option { return set("buffer", "0") },
		"attempts is 0":            func() fx.Option { return set("attempts", "0") },
		"is below backoff":         func() fx.Option { return set("backoff", "1h") },
		"three times heartbeat":    func() fx.Option { return set("heartbeat", "5s") },
		"would circle":             func() fx.Option { return set("dead_letter_topic", "orders") },
		`"a b" is not a topic`:     func() fx.Option { return set("topics", "a b") },
		"unknown setting":          func() fx.Option { return config.Set("kafka.consumer.tset.group", "x") },
		"two subscriptions":        func() fx.Option { return add(kafka.Subscription{Name: "test", Handler: succeed}) },
		"cannot name":              func() fx.Option { return add(kafka.Subscription{Name: "a.b", Handler: succeed}) },
		"has no Handler":           func() fx.Option { return add(kafka.Subscription{Name: "other"}) },
		"topics is empty":          func() fx.Option { return add(kafka.Subscription{Name: "other", Handler: succeed}) },
		"skips a message": func() fx.Option {
			return config.Adjust("kafka", func(c *sarama.Config) { c.Consumer.Fetch.Max = 1 << 20 })
		},
		"require Version >= 2.4": func() fx.Option {
			return fx.Options(set("rebalance", "cooperative"), config.Set("kafka.version", "2.2.0"))
		},
		"choose eager, both or cooperative": func() fx.Option { return set("rebalance", "sticky") },
		"cannot name a cluster":             func() fx.Option { return kafka.Named("a.b") },
	} {
		t.Run(want, func(t *testing.T) {
			text, _ := startError(t, b.subscription(succeed), option())
			wantText(t, text, want)
			if strings.Contains(text, "horse") {
				t.Errorf("the password is shown: %s", text)
			}
		})
	}
}

func TestAdjustReachesTheBroker(t *testing.T) {
	t.Parallel()
	b := anyBroker(t, 1)
	b.consume(succeed,
		config.Adjust(consumerStep, func(c *sarama.Config) { c.ClientID += "-one" }),
		config.Adjust("kafka", func(c *sarama.Config) { c.ClientID += "-all" }),
		config.Set("kafka.client_id", "shop"))
	b.awaitGroup("Stable", 1)
	for _, member := range b.describe().Members {
		if member.ClientId != "shop-all-one" {
			t.Errorf("the client ID is %q", member.ClientId)
		}
	}
}
