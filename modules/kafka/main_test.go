package kafka_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/lifecycle"
)

// serviceVariable holds brokers, a topic and a group, and makes the test binary a service.
const serviceVariable = "TEST_RUN_SERVICE"

func TestMain(m *testing.M) {
	if args := strings.Fields(os.Getenv(serviceVariable)); len(args) == 3 {
		runService(&broker{addrs: args[0], topic: args[1], group: args[2]})
		return
	}
	check(flag.Set("test.parallel", "12")) // The tests mostly wait, so one for each core is too few.
	m.Run()
}

// heldInProcess is the message that a process finishes only once it is told to stop.
const heldInProcess = 100

// runService prints the number of each message that it has handled.
func runService(b *broker) {
	handler := func(ctx context.Context, msg *sarama.ConsumerMessage) error {
		if number(msg) == heldInProcess {
			<-lifecycle.Stopping(ctx)
		}
		check(jitter(ctx, msg))
		_, err := fmt.Println(number(msg))
		return err
	}
	fx.New(fx.NopLogger, lifecycle.Module(), b.subscription(handler), onPool(), set("session_timeout", "6s")).Run()
}
