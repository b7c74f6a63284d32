//go:build linux

package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/workerpool"
)

const (
	// roleVariable makes the test binary a service: slow, quick, or busy, which also produces.
	roleVariable = "TEST_SERVICE_ROLE"
	// outageVariable names a file. While it exists, every message fails.
	outageVariable = "TEST_SERVICE_OUTAGE"
	// firstVariable is the number of the first message that a busy service produces.
	firstVariable = "TEST_SERVICE_FIRST"

	// badKey is that of a message that always fails.
	badKey = "bad"
	// busyKeys is how many keys a busy service spreads its messages over.
	busyKeys = 60
)

// runService prints a line for each event: what, of which message, and when.
func runService(role string) {
	handle := func(_ context.Context, msg *sarama.ConsumerMessage) error {
		began := time.Now()
		if role == "slow" {
			time.Sleep(500 * time.Millisecond)
		}
		if _, err := os.Stat(os.Getenv(outageVariable)); err == nil {
			return errors.New("the database is down")
		}
		if string(msg.Key) == badKey || role == "slow" && rand.IntN(100) == 0 {
			return errors.New("it has failed")
		}
		_, err := fmt.Println("handled", string(msg.Value), string(msg.Key), msg.Partition, began.UnixNano(), time.Now().UnixNano())
		return err
	}
	options := []fx.Option{fx.NopLogger, lifecycle.Module(), kafka.Module(), workerpool.Module("biz"),
		fx.Invoke(fx.Annotate(func(consumers *kafka.Consumers, pool *workerpool.Pool) error {
			return consumers.Add(kafka.Subscription{Name: "test", Handler: handle, Pool: pool})
		}, fx.ParamTags("", `name:"biz"`))),
	}
	if role == "busy" {
		options = append(options, fx.Invoke(produceUntilTheStop))
	}
	fx.New(options...).Run()
}

func produceUntilTheStop(c *lifecycle.Container, p *kafka.Producer) {
	first, topic := must(strconv.Atoi(os.Getenv(firstVariable))), os.Getenv("LASTCALL_KAFKA_CONSUMER_TEST_TOPICS")
	rate := must(strconv.ParseFloat(os.Getenv("TEST_SERVICE_RATE"), 64))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	produce := func() {
		defer close(done)
		n := first
		for began := time.Now(); ; n++ {
			if float64(n-first) > time.Since(began).Seconds()*rate {
				time.Sleep(20 * time.Millisecond)
			}
			key := fmt.Sprint(first, "-", n%busyKeys)
			if p.Enqueue(ctx, &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(strconv.Itoa(n))}) != nil {
				break
			}
		}
		fmt.Println("accepted", n-first)
	}
	c.Append(lifecycle.Hook{
		Name: "load", Stage: lifecycle.Consumer,
		OnStart: func(context.Context) error { go produce(); return nil },
		OnStop:  func(context.Context) error { cancel(); <-done; return nil },
	})
}
