package orders

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/IBM/sarama"
	"github.com/lastcall/lastcall/modules/kafka"
)

// topic holds one event for each order: the order as JSON, keyed by its ID.
const topic = "orders.placed"

// publish sends the event once the transaction has committed.
func (s service) publish(ctx context.Context, tx *sql.Tx, o Order) error {
	event, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return s.Outbox.Add(ctx, tx, &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(o.ID), Value: sarama.ByteEncoder(event)})
}

func subscribe(consumers *kafka.Consumers, s service) error {
	return consumers.Add(kafka.Subscription{Name: "orders", Topics: []string{topic}, Handler: s.handleEvent, Pool: s.Pool})
}

// handleEvent is called again after an error, and may be after a crash.
func (s service) handleEvent(ctx context.Context, msg *sarama.ConsumerMessage) error {
	var o Order
	err := json.Unmarshal(msg.Value, &o)
	if err == nil {
		err = o.validate()
	}
	if err != nil {
		return kafka.Permanent(err) // it goes to the dead-letter topic
	}
	return s.complete(ctx, o, msg)
}

// complete does the work outside the transaction, which would hold a connection for all that time.
func (s service) complete(ctx context.Context, o Order, msg *sarama.ConsumerMessage) error {
	if err := s.Work(ctx, o); err != nil {
		return err
	}
	return kafka.Once(s.Once, func(ctx context.Context, tx *sql.Tx, _ *sarama.ConsumerMessage) error {
		if _, err := tx.ExecContext(ctx, `UPDATE orders SET status = $1 WHERE id = $2`, Completed, o.ID); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO completions (id, order_id, item, done_at) VALUES ($1, $2, $3, $4)`, rand.Text(), o.ID, o.Item, time.Now().UnixNano())
		return err
	})(ctx, msg)
}
