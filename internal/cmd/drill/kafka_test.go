package drill

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/test/tier"
)

// stuck joins a group, and commits nothing.
type stuck struct{}

func (stuck) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (stuck) Cleanup(sarama.ConsumerGroupSession) error { return nil }
func (stuck) ConsumeClaim(s sarama.ConsumerGroupSession, _ sarama.ConsumerGroupClaim) error {
	<-s.Context().Done()
	return nil
}

func TestAConsumerIsFoundAndWhatItLeavesIsUncommitted(t *testing.T) {
	tier.Slow(t)
	addrs := devstack.ForTest(t, devstack.Kafka).Settings()["kafka.brokers"]
	d := &drill{cast: &cast{subject: new(subject)}, ledger: newLedger(), callers: new(callers)}
	name := "drill-test-" + d.ledger.prefix
	load := KafkaLoad{Rate: 100, Messages: []Message{{Topic: name, Value: placeholder}}}
	b, err := dialBroker(addrs, load.Messages)
	must(t, err)
	defer b.client.Close()

	must(t, b.refuseStrangers())
	if _, err := b.awaitConsumers(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "no replica consumed "+name) {
		t.Errorf("with no consumer: %v", err)
	}

	group, err := sarama.NewConsumerGroup(strings.Split(addrs, ","), name, sarama.NewConfig())
	must(t, err)
	defer group.Close()
	consuming, leave := context.WithCancel(t.Context())
	defer leave()
	go func() {
		for sleep(consuming, 10*time.Millisecond) {
			_ = group.Consume(consuming, []string{name}, stuck{}) // a new broker turns the first joins away
		}
	}()
	groups, err := b.awaitConsumers(t.Context(), time.Minute)
	must(t, err)
	if err := b.refuseStrangers(); err == nil || !strings.Contains(err.Error(), "already consumes "+name) {
		t.Errorf("with a consumer: %v", err)
	}

	sending, stop := context.WithTimeout(t.Context(), time.Second)
	defer stop()
	_, err = b.produce(sending, load, d.ledger)
	must(t, err)
	d.record.positions, err = b.positions(groups)
	must(t, err)
	d.offsets = new(offsets)
	r := d.result()
	if m := r.Messages; m.Sent == 0 || m.Uncommitted != m.Sent || r.Passed || r.Findings[0].Kind != "uncommitted" {
		t.Errorf("got %+v and %+v", m, r.Findings)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
