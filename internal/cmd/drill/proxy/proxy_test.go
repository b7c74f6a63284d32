package proxy_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lastcall/lastcall/internal/cmd/drill/proxy"
	"github.com/lastcall/lastcall/modules/devstack"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEachModeActsOnAnOpenConnection(t *testing.T) {
	echo := must(net.Listen("tcp", "127.0.0.1:0"))
	defer echo.Close()
	go func() {
		for c, err := echo.Accept(); err == nil; c, err = echo.Accept() {
			go func() { _, _ = io.Copy(c, c); c.Close() }()
		}
	}()
	p := proxy.New()
	defer p.Close()
	front := must(p.Forward(echo.Addr().String()))
	conn := must(net.Dial("tcp", front))
	defer func() { conn.Close() }()
	exchange := func(send string, limit time.Duration) error {
		_, err := io.WriteString(conn, send)
		must(0, conn.SetReadDeadline(time.Now().Add(limit)))
		_, readErr := conn.Read(make([]byte, 1))
		return errors.Join(err, readErr)
	}
	for _, mode := range []proxy.Mode{proxy.Freeze, proxy.Slow} {
		if p.Set(mode); !errors.Is(exchange("a", 50*time.Millisecond), os.ErrDeadlineExceeded) {
			t.Errorf("%s lets the answer through at once", mode)
		}
		if mode == proxy.Freeze {
			p.Set(proxy.Well)
		}
		must(0, exchange("", time.Minute))
	}
	p.Set(proxy.Cut)
	for _, mode := range []proxy.Mode{proxy.Cut, proxy.Well} {
		if err := exchange("a", time.Minute); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("under a cut: %v", err)
		}
		p.Set(mode)
		conn.Close()
		conn = must(net.Dial("tcp", front))
	}
	must(0, exchange("a", time.Minute))
}

func TestAKafkaClientLearnsNoAddressBehindTheProxy(t *testing.T) {
	broker, _, _ := strings.Cut(devstack.ForTest(t, devstack.Kafka).Settings()["kafka.brokers"], ",")
	p := proxy.New()
	defer p.Close()
	front, topic := must(p.ForwardKafka(broker)), "proxy-"+rand.Text()
	client := must(kgo.NewClient(kgo.SeedBrokers(front), kgo.AllowAutoTopicCreation(), kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			if addr != front {
				t.Errorf("it dials %s", addr)
			}
			return new(net.Dialer).DialContext(ctx, network, addr)
		})))
	defer client.Close()
	must(0, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("tea")}).FirstErr())
	if got := client.PollFetches(t.Context()).Records(); string(got[0].Value) != "tea" {
		t.Errorf("got %v", got)
	}
	if at := must(kmsg.NewPtrDescribeClusterRequest().RequestWith(t.Context(), client)).Brokers[0]; int(at.Port) != must(net.ResolveTCPAddr("tcp", front)).Port {
		t.Errorf("the cluster is described as %+v", at)
	}
}
