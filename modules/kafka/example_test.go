package kafka_test

import (
	"context"
	"fmt"
	"log"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/devstack"
	"github.com/lastcall/lastcall/modules/kafka"
)

func Example() {
	stack, err := devstack.Start(devstack.Kafka)
	if err != nil {
		log.Panic(err)
	}
	defer stack.Close()

	billed := make(chan string, 1)
	var bill kafka.Handler = func(_ context.Context, msg *sarama.ConsumerMessage) error {
		billed <- string(msg.Key)
		return nil
	}
	var producer *kafka.Producer
	app := fx.New(
		lifecycle.Module(),
		kafka.Module(),
		fx.Invoke(func(consumers *kafka.Consumers) error {
			return consumers.Add(kafka.Subscription{Name: "billing", Topics: []string{"orders"}, Handler: bill})
		}),
		fx.Populate(&producer),
		stack.Option(),
		fx.NopLogger,
	)
	ctx := context.Background()
	if err := app.Start(ctx); err != nil {
		log.Panic(err)
	}

	err = producer.Send(ctx, &sarama.ProducerMessage{
		Topic: "orders",
		Key:   sarama.StringEncoder("order-1"),
		Value: sarama.StringEncoder(`{"total": 42}`),
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("billed", <-billed)
	fmt.Println("stop:", app.Stop(ctx))
	// Output:
	// billed order-1
	// stop: <nil>
}
