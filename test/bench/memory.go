package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/IBM/sarama"
)

const example = checkout + "/generated-example"

func (s *server) residentMB() float64 {
	var size, resident int
	must(fmt.Sscan(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/statm", s.Process.Pid)))), &size, &resident))
	return float64(resident*os.Getpagesize()) / 1e6
}

// watch prints the resident memory at five even points of d.
func (s *server) watch(what string, d time.Duration) {
	cells := []string{fmt.Sprint(what, ", ", d)}
	for range 5 {
		time.Sleep(d / 5)
		cells = append(cells, fmt.Sprintf("%.1f", s.residentMB()))
	}
	row(cells...)
}

func (b *bench) serveExample(env ...string) *server {
	cmd, addr := exec.CommandContext(b.ctx, b.build(example)), freeAddr()
	cmd.Dir = example
	return launch(cmd, addr, append(append(realServers(), env...), "LASTCALL_HTTP_ADDR="+addr))
}

func (b *bench) memory() {
	s := b.serveExample()
	header("Resident MB after", "20%", "40%", "60%", "80%", "100%")
	s.watch("idle", 10*time.Second)
	failed := make(chan int64)
	go func() { failed <- s.load("/orders", `{"item":"tea","quantity":1}`, 200, *soakTime) }()
	s.watch("200 orders/s", *soakTime)
	if n := <-failed; n > 0 {
		check(fmt.Errorf("%d orders failed", n))
	}
	must(s.stop())

	fillBacklog(1_000_000)
	s = b.serveExample("LASTCALL_APP_WORK_TIME=200ms")
	defer s.kill()
	s.watch("1,000,000 messages behind", *soakTime)
}

func fillBacklog(n int) {
	conf := sarama.NewConfig()
	conf.Producer.Return.Successes = true
	producer := must(sarama.NewSyncProducer(strings.Split(os.Getenv("DEVSTACK_KAFKA"), ","), conf))
	defer producer.Close()
	var batch []*sarama.ProducerMessage
	for i := range n {
		id := fmt.Sprintf("B%025d", i)
		batch = append(batch, &sarama.ProducerMessage{Topic: "orders.placed", Key: sarama.StringEncoder(id),
			Value: sarama.StringEncoder(`{"id":"` + id + `","item":"tea","quantity":1}`)})
		if len(batch) == 5000 || i == n-1 {
			check(producer.SendMessages(batch))
			batch = nil
		}
	}
}
