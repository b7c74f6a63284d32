package realserver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
)

// KafkaCluster starts a controller and three brokers, as [ForTest] starts one
// server, and returns the brokers. Their IDs count from 1, and every limit is Kafka's default.
func KafkaCluster(t testing.TB) []*Server {
	t.Helper()
	controller := ForTest(t, Kafka, Options{kafkaNode: &kafkaNode{}})
	brokers, errs := make([]*Server, 3), make([]error, 3)
	var starting sync.WaitGroup
	for i := range brokers {
		starting.Go(func() {
			if brokers[i], errs[i] = Start(t.Context(), Kafka, Options{kafkaNode: &kafkaNode{i + 1, controller}}); errs[i] == nil {
				brokers[i].closeAfter(t)
			}
		})
	}
	starting.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return brokers
}

// A kafkaNode is a broker of a cluster, or as the zero value its controller.
type kafkaNode struct {
	id         int
	controller *Server
}

func (n kafkaNode) prepare(ctx context.Context, s *Server) (launch, error) {
	role, listener, controller := "controller", "listeners=CONTROLLER://", s
	if n.controller != nil {
		role, listener, controller = "broker", "listeners=PLAINTEXT://", n.controller
	}
	err := s.write("server.properties", "process.roles="+role, fmt.Sprint("node.id=", n.id), listener+s.Addr(),
		"controller.quorum.voters=0@"+controller.Addr(), "controller.listener.names=CONTROLLER", "log.dirs=data")
	if err != nil {
		return launch{}, err
	}
	return formatKafka(ctx, s, append(s.java(KafkaClassPath()), "-Xmx400m"))
}
