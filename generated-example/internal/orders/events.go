package orders

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/IBM/sarama"
	"github.com/lastcall/lastcall/modules/kafka"
)

// topic holds one event for each order: the order as JSON, keyed by its ID.
const topic = "orders.placed"

// publish returns once Kafka has acknowledged the event.
func (s *Service) publish(ctx context.Context, o Order) error {
	event, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return s.deps.Producer.Send(ctx, &sarama.ProducerMessage{
		Topic: topic,
		Key:   sarama.StringEncoder(o.ID),
		Value: sarama.ByteEncoder(event),
	})
}

func subscribe(consumers *kafka.Consumers, s *Service) error {
	return consumers.Add(kafka.Subscription{
		Name:    "orders",
		Topics:  []string{topic},
		Handler: s.handleEvent,
		Pool:    s.deps.Pool,
	})
}

// handleEvent may run before Place has stored the order, and more than once.
// If it returns an error, the event is tried again.
func (s *Service) handleEvent(ctx context.Context, msg *sarama.ConsumerMessage) error {
	var o Order
	err := json.Unmarshal(msg.Value, &o)
	if err == nil {
		err = o.validate()
	}
	if err != nil {
		// Place publishes nothing of the kind, and no retry would mend it.
		slog.ErrorContext(ctx, "skipping an event that is not an order", "partition", msg.Partition, "offset", msg.Offset, "error", err)
		return nil
	}
	o.Status = Pending
	if err := s.deps.Store.add(ctx, o); err != nil {
		return err
	}
	return s.complete(ctx, o)
}
