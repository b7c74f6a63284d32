// Package kafkatrace carries a trace in the headers of Kafka's messages, for the producer, the outbox and the consumers.
package kafkatrace

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/internal/tracing"
)

// Produce gives send a copy of msg that carries the trace, within a span. The operation is "send", or "create" for a
// message that is sent later. A message that fits, but would not with the trace, goes as it is. t may be nil.
func Produce(ctx context.Context, t tracing.Tracer, operation string, msg *sarama.ProducerMessage, fits func(*sarama.ProducerMessage) error,
	send func(context.Context, *sarama.ProducerMessage) error,
) error {
	if t == nil || msg == nil {
		return send(ctx, msg)
	}
	carry := func(ctx context.Context) error {
		headers := t.Inject(ctx)
		if len(headers) == 0 {
			return send(ctx, msg)
		}
		traced := *msg
		// A handler may have copied another message's headers, with that one's trace.
		traced.Headers = slices.DeleteFunc(slices.Clone(msg.Headers), func(h sarama.RecordHeader) bool { return headers[strings.ToLower(string(h.Key))] != "" })
		for _, key := range slices.Sorted(maps.Keys(headers)) {
			traced.Headers = append(traced.Headers, sarama.RecordHeader{Key: []byte(key), Value: []byte(headers[key])})
		}
		if fits(&traced) != nil {
			return send(ctx, msg)
		}
		err := send(ctx, &traced)
		if err == nil && operation == "send" {
			msg.Partition, msg.Offset, msg.Timestamp = traced.Partition, traced.Offset, traced.Timestamp
		}
		return err
	}
	if t.Idle() {
		return carry(ctx)
	}
	return tracing.Run(ctx, t, span(operation, tracing.Producer, msg.Topic), carry)
}

// Process runs a handler within the trace that msg carries, or else a new one.
func Process(ctx context.Context, t tracing.Tracer, group string, msg *sarama.ConsumerMessage, handle func(context.Context) error) error {
	var headers map[string]string
	for _, h := range msg.Headers {
		if key := strings.ToLower(string(h.Key)); t.Carries(key) {
			if headers == nil {
				headers = map[string]string{}
			}
			headers[key] = string(h.Value)
		}
	}
	if headers != nil {
		ctx = t.Extract(ctx, headers)
	}
	if t.Idle() {
		return handle(ctx)
	}
	s := span("process", tracing.Consumer, msg.Topic)
	s.Attributes = append(s.Attributes, slog.String("messaging.consumer.group.name", group),
		slog.String("messaging.destination.partition.id", strconv.Itoa(int(msg.Partition))), slog.Int64("messaging.kafka.offset", msg.Offset))
	return tracing.Run(ctx, t, s, handle)
}

func span(operation string, kind tracing.Kind, topic string) tracing.Span {
	return tracing.Span{Name: operation + " " + topic, Kind: kind, Attributes: []slog.Attr{
		slog.String("messaging.system", "kafka"), slog.String("messaging.destination.name", topic),
		slog.String("messaging.operation.name", operation), slog.String("messaging.operation.type", operation),
	}}
}
