package cluster

import (
	"context"

	"github.com/IBM/sarama"
)

// Ends asks where partitions end, on links of its own, so that no slow answer holds up
// other requests. It is for one goroutine.
type Ends struct {
	cluster *Cluster
	reader  sarama.IsolationLevel
	links   map[string]*Link // by address
}

// Ends returns one for a reader of that kind.
func (c *Cluster) Ends(reader sarama.IsolationLevel) *Ends {
	return &Ends{c, reader, map[string]*Link{}}
}

// Ask takes partitions by topic, and leaves out those whose leaders do not answer.
func (e *Ends) Ask(ctx context.Context, wanted map[string][]int32) map[string]map[int32]int64 {
	view, requests, found := e.cluster.View(), map[string]*sarama.OffsetRequest{}, map[string]map[int32]int64{}
	for topic, partitions := range wanted {
		found[topic] = map[int32]int64{}
		for _, id := range partitions {
			leader, err := view.Leader(topic, id)
			if err != nil {
				continue
			}
			if requests[leader.Addr] == nil {
				requests[leader.Addr] = sarama.NewOffsetRequest(e.cluster.conf.Version)
				requests[leader.Addr].IsolationLevel = e.reader
			}
			requests[leader.Addr].AddBlock(topic, id, sarama.OffsetNewest, 1)
		}
	}
	for addr, link := range e.links {
		if requests[addr] == nil {
			link.Close()
			delete(e.links, addr)
		}
	}
	for addr, request := range requests {
		for topic, blocks := range e.send(ctx, addr, request) {
			for id, block := range blocks {
				if block.Err == sarama.ErrNoError && found[topic] != nil {
					found[topic][id] = block.Offset
				}
			}
		}
	}
	return found
}

func (e *Ends) send(ctx context.Context, addr string, request *sarama.OffsetRequest) (blocks map[string]map[int32]*sarama.OffsetResponseBlock) {
	if e.links[addr] == nil {
		e.links[addr] = e.cluster.Link(addr)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_ = e.links[addr].Do(ctx, func(b *sarama.Broker) error { // the consumer's own fetches report a broker that fails
		response, err := b.GetAvailableOffsets(request)
		if err == nil {
			blocks = response.Blocks
		}
		return err
	})
	return blocks
}
