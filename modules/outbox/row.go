package outbox

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/kafka"
)

// A row is one stored message.
type row struct {
	id, created int64
	// lane is a hash of the topic and the key, or 0 for a message without a key, which keeps no order.
	lane              int64
	topic             string
	key, value, extra []byte

	msg     *sarama.ProducerMessage
	receipt *kafka.Receipt // while it is on its way
}

// extra is the rest of a message, as the column of that name holds it in JSON.
type extra struct {
	// Drivers do not agree on whether empty bytes are NULL, which for a value is Kafka's tombstone.
	NoKey     bool      `json:"no_key,omitempty"`
	NoValue   bool      `json:"no_value,omitempty"`
	Headers   []header  `json:"headers"`
	Timestamp time.Time `json:"timestamp,omitzero"`
	Partition int32     `json:"partition,omitempty"`
}

type header struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

// rowOf gives the message a name of its own, in the place of one that it has copied from another.
func rowOf(msg *sarama.ProducerMessage) (r *row, err error) {
	r = &row{topic: msg.Topic}
	if r.key, err = encode(msg.Key); err != nil {
		return nil, fmt.Errorf("encode the key: %w", err)
	}
	if r.value, err = encode(msg.Value); err != nil {
		return nil, fmt.Errorf("encode the value: %w", err)
	}
	e := extra{NoKey: r.key == nil, NoValue: r.value == nil, Timestamp: msg.Timestamp, Partition: msg.Partition}
	for _, h := range msg.Headers {
		e.Headers = append(e.Headers, header(h))
	}
	e.Headers = append(slices.DeleteFunc(e.Headers, func(h header) bool { return string(h.Key) == kafka.IDHeader }), header{[]byte(kafka.IDHeader), []byte(rand.Text())})
	if !e.NoKey {
		hash := fnv.New64a()
		fmt.Fprintf(hash, "%s %s", r.topic, r.key)
		r.lane = int64(hash.Sum64() | 1)
	}
	r.msg = r.message(e)
	r.extra, err = json.Marshal(e)
	return r, err
}

func encode(e sarama.Encoder) ([]byte, error) {
	if e == nil {
		return nil, nil
	}
	return e.Encode()
}

// decode leaves msg nil if the row has been damaged.
func (r *row) decode() {
	var e extra
	if json.Unmarshal(r.extra, &e) == nil {
		r.msg = r.message(e)
	}
}

func (r *row) message(e extra) *sarama.ProducerMessage {
	msg := &sarama.ProducerMessage{Topic: r.topic, Timestamp: e.Timestamp, Partition: e.Partition}
	if !e.NoKey {
		msg.Key = sarama.StringEncoder(r.key)
	}
	if !e.NoValue {
		msg.Value = sarama.StringEncoder(r.value)
	}
	for _, h := range e.Headers {
		msg.Headers = append(msg.Headers, sarama.RecordHeader(h))
	}
	return msg
}
