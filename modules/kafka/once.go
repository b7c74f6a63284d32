package kafka

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"

	"github.com/IBM/sarama"
)

// IDHeader names a message, so that [Once] knows it when it is sent twice. The outbox sets it.
const IDHeader = "lastcall-id"

// Records remember what has been handled; *once.Records is that.
type Records interface {
	Do(ctx context.Context, id, label string, work func(context.Context, *sql.Tx) error) error
}

type groupKey struct{}

// Once returns a handler that runs handle in a transaction, with a record of the message.
// A message that the group has handled before, whether it is delivered again or was sent again
// under its [IDHeader], changes nothing. Only what handle does in tx happens once.
func Once(records Records, handle func(ctx context.Context, tx *sql.Tx, msg *sarama.ConsumerMessage) error) Handler {
	return func(ctx context.Context, msg *sarama.ConsumerMessage) error {
		name := fmt.Sprint(msg.Partition, msg.Offset, msg.Timestamp.UnixMilli()) // a topic that is created anew has the same offsets
		for _, h := range msg.Headers {
			if string(h.Key) == IDHeader && len(h.Value) > 0 {
				name = string(h.Value)
			}
		}
		group, _ := ctx.Value(groupKey{}).(string)
		// The content counts too, since a service may copy one message's headers to several of its own.
		id := fmt.Sprintf("kafka %q %q %q %x %x", group, msg.Topic, name, sha256.Sum256(msg.Key), sha256.Sum256(msg.Value))
		return records.Do(ctx, id, string(msg.Key), func(ctx context.Context, tx *sql.Tx) error { return handle(ctx, tx, msg) })
	}
}
