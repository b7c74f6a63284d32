package kafka

import (
	"bytes"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// A record is the producer's own copy of a message.
type record struct {
	msg        sarama.ProducerMessage
	key, value []byte
	size       int        // more than it takes in a batch
	result     chan error // to the Send that waits, or nil

	// alone gives it a batch of its own, whose size only the broker judges.
	alone bool
	// squeezed compresses that batch, whatever the settings say.
	squeezed bool
	// partition, unless it is nil or gone, takes the place of the partitioner.
	partition *int32

	// follower is the next record of its key, which must not be sent if this one is not.
	follower *record
	failure  error // of this one, or of one that it follows

	accepted time.Time
	lane     *lane
	settled  bool
}

// fill copies all of msg, so that nothing its caller does afterwards changes r.
func (r *record) fill(msg *sarama.ProducerMessage, interceptors []sarama.ProducerInterceptor) (err error) {
	r.msg = sarama.ProducerMessage{
		Topic: msg.Topic, Key: msg.Key, Value: msg.Value, Partition: msg.Partition, Timestamp: msg.Timestamp, Metadata: msg.Metadata,
	}
	for _, h := range msg.Headers {
		r.msg.Headers = append(r.msg.Headers, sarama.RecordHeader{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)})
	}
	for _, interceptor := range interceptors {
		interceptor.OnSend(&r.msg)
	}
	if r.key, err = own(&r.msg.Key); err != nil {
		return fmt.Errorf("encode the key: %w", err)
	}
	if r.value, err = own(&r.msg.Value); err != nil {
		return fmt.Errorf("encode the value: %w", err)
	}
	r.size = r.msg.ByteSize(batchFormat)
	return nil
}

// own encodes e, and puts something in its place that cannot change.
func own(e *sarama.Encoder) ([]byte, error) {
	if *e == nil {
		return nil, nil
	}
	data, err := (*e).Encode()
	if _, immutable := (*e).(sarama.StringEncoder); !immutable {
		data = bytes.Clone(data)
		*e = sarama.ByteEncoder(data)
	}
	return data, err
}

// batchFormat is the version of Kafka's record batches since 0.11.
const batchFormat = 2

// encodeBatch returns the records as one batch, with no producer's identity.
func encodeBatch(records []*record, conf *sarama.Config) *sarama.RecordBatch {
	batch := &sarama.RecordBatch{
		Version: batchFormat, Codec: conf.Producer.Compression, CompressionLevel: conf.Producer.CompressionLevel,
		LastOffsetDelta: int32(len(records) - 1), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	if records[0].squeezed {
		batch.Codec, batch.CompressionLevel = sarama.CompressionGZIP, sarama.CompressionLevelDefault
	}
	for i, r := range records {
		at := r.msg.Timestamp
		if at.IsZero() {
			at = r.accepted
		}
		at = at.Truncate(time.Millisecond)
		if i == 0 {
			batch.FirstTimestamp = at
		}
		if at.After(batch.MaxTimestamp) {
			batch.MaxTimestamp = at
		}
		encoded := &sarama.Record{OffsetDelta: int64(i), TimestampDelta: at.Sub(batch.FirstTimestamp), Key: r.key, Value: r.value}
		for h := range r.msg.Headers {
			encoded.Headers = append(encoded.Headers, &r.msg.Headers[h])
		}
		batch.Records = append(batch.Records, encoded)
	}
	return batch
}
