package kafka_test

import (
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

// A faultyBroker is kfake behind a port that the test keeps, so that it can be
// frozen, or stopped and started again on its data.
type faultyBroker struct {
	*broker
	*kfake.Cluster
	opts []kfake.Opt
	port net.Listener

	mu     sync.Mutex
	door   *door
	thawed chan struct{}
}

func newFaultyBroker(t testing.TB, opts ...kfake.Opt) *faultyBroker {
	f := &faultyBroker{port: must(net.Listen("tcp", "127.0.0.1:0")), thawed: make(chan struct{})}
	close(f.thawed)
	f.broker = &broker{t: t, addrs: f.port.Addr().String(), topic: "orders", group: "billing", partitions: 1}
	f.opts = append(slices.Clip(opts), kfake.NumBrokers(1), kfake.SeedTopics(1, f.topic),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return f.door, nil }))
	f.up()
	go f.accept()
	t.Cleanup(func() {
		_ = f.port.Close()
		f.down()
	})
	return f
}

func (f *faultyBroker) up() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.door = &door{Listener: f.port, conns: make(chan net.Conn), closed: make(chan struct{})}
	f.Cluster = must(kfake.NewCluster(f.opts...))
}

func (f *faultyBroker) down() {
	f.Close()
	f.hangUp()
}

func (f *faultyBroker) hangUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.door.accepted {
		_ = c.Close()
	}
}

// freeze holds every request, as a stopped process would.
func (f *faultyBroker) freeze() (thaw func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	thawed := make(chan struct{})
	f.thawed = thawed
	thaw = sync.OnceFunc(func() { close(thawed) })
	f.t.Cleanup(thaw)
	return thaw
}

func (f *faultyBroker) accept() {
	for {
		c, err := f.port.Accept()
		if err != nil {
			return
		}
		f.mu.Lock()
		d := f.door
		d.accepted = append(d.accepted, c)
		f.mu.Unlock()
		select {
		case d.conns <- freezable{c, f}:
		case <-d.closed:
			_ = c.Close()
		}
	}
}

// A door is one run's view of the port.
type door struct {
	net.Listener
	conns    chan net.Conn
	closed   chan struct{}
	once     sync.Once
	accepted []net.Conn
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case c := <-d.conns:
		return c, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

func (d *door) Close() error {
	d.once.Do(func() { close(d.closed) })
	return nil
}

type freezable struct {
	net.Conn
	broker *faultyBroker
}

func (c freezable) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.broker.mu.Lock()
	thawed := c.broker.thawed
	c.broker.mu.Unlock()
	<-thawed
	return n, err
}
