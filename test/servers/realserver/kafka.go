package realserver

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

const (
	kafkaVersion = "4.4.0"
	kafkaDir     = "kafka-" + kafkaVersion
)

//go:embed kafka-pom.xml
var kafkaPOM []byte

func fetchKafka(ctx context.Context, out io.Writer, dir string) error {
	return fetchJars(ctx, out, dir, kafkaPOM, "-Dkafka.version="+kafkaVersion)
}

// prepareKafka sets up one KRaft node. Only the clients' listener is secured.
func prepareKafka(ctx context.Context, s *Server) (l launch, err error) {
	if s.port, err = s.reserve(1, 2); err != nil {
		return l, err
	}
	if node := s.opts.kafkaNode; node != nil {
		return node.prepare(ctx, s)
	}
	served := fmt.Sprintf("CLIENT://%s,INTERNAL://%s", s.Addr(), loopback(s.port+1))
	controller := loopback(s.port + 2)
	protocol, security := kafkaSecurity(s)
	err = s.write("server.properties", slices.Concat([]string{
		"process.roles=broker,controller",
		"node.id=1",
		"controller.quorum.voters=1@" + controller,
		"controller.listener.names=CONTROLLER",
		"inter.broker.listener.name=INTERNAL",
		"listeners=" + served + ",CONTROLLER://" + controller,
		"advertised.listeners=" + served,
		"listener.security.protocol.map=CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT,CLIENT:" + protocol,
		"log.dirs=data",
		"num.partitions=4",
		"group.initial.rebalance.delay.ms=0",
		"offsets.topic.num.partitions=1",
		"offsets.topic.replication.factor=1",
		"transaction.state.log.num.partitions=1",
		"transaction.state.log.replication.factor=1",
		"transaction.state.log.min.isr=1",
		"share.coordinator.state.topic.replication.factor=1",
		"share.coordinator.state.topic.min.isr=1",
		"log.cleaner.dedupe.buffer.size=4194304", // The default takes 128 MB of the heap.
		"log.index.size.max.bytes=1048576",
	}, security, s.opts.Config)...)
	if err != nil {
		return l, err
	}

	return formatKafka(ctx, s, s.java(KafkaClassPath()))
}

// KafkaClassPath holds Kafka's Java client too.
func KafkaClassPath() string { return filepath.Join(cache(kafkaDir), "libs", "*") }

func formatKafka(ctx context.Context, s *Server, java []string) (l launch, err error) {
	format := []string{"kafka.tools.StorageTool", "format", "--config", "server.properties", "--cluster-id", "bGFzdGNhbGwtdGVzdGluZw"}
	if password := s.opts.Password; password != "" {
		if strings.ContainsAny(password, `"\,=[]`) {
			return l, errors.New(`a password for Kafka cannot hold any of "\,=[]`)
		}
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			format = append(format, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, User, password))
		}
	}
	l = launch{args: slices.Concat(java, []string{"kafka.Kafka", "server.properties"}), ready: "Kafka Server started"}
	return l, s.setUp(ctx, nil, slices.Concat(java, format)...)
}

func kafkaSecurity(s *Server) (protocol string, properties []string) {
	protocol = "PLAINTEXT"
	if t := s.opts.TLS; t != nil {
		protocol = "SSL"
		properties = []string{
			"ssl.keystore.type=PEM", "ssl.keystore.location=both.pem",
			"ssl.truststore.type=PEM", "ssl.truststore.location=ca.pem",
		}
		if t.Mutual {
			properties = append(properties, "listener.name.client.ssl.client.auth=required")
		}
	}
	if s.opts.Password == "" {
		return protocol, properties
	}
	const login = "listener.name.client.%s.sasl.jaas.config=org.apache.kafka.common.security.%s required%s;"
	return "SASL_" + protocol, append(properties,
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		fmt.Sprintf(login, "plain", "plain.PlainLoginModule", fmt.Sprintf(" user_%s=%+q", User, s.opts.Password)),
		fmt.Sprintf(login, "scram-sha-256", "scram.ScramLoginModule", ""),
		fmt.Sprintf(login, "scram-sha-512", "scram.ScramLoginModule", ""),
	)
}
