package proxy

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxFrame = 256 << 20

// ForwardKafka is Forward for a broker. Clients go on to the addresses in its answers, so each of those gets a front too.
func (p *Proxy) ForwardKafka(target string) (string, error) { return p.front(target, p.kafka, nil) }

func (p *Proxy) kafka() (requests, answers reader) {
	var awaited sync.Map // the answers that hold addresses, by correlation id
	requests = func(r *bufio.Reader) ([]byte, error) {
		frame, err := readFrame(r)
		header := kbin.Reader{Src: frame}
		_, key, version, id := header.Int32(), kmsg.Key(header.Int16()), header.Int16(), header.Int32()
		if key == kmsg.Metadata || key == kmsg.FindCoordinator || key == kmsg.DescribeCluster {
			answer := key.Response()
			answer.SetVersion(version)
			awaited.Store(id, answer)
		}
		return frame, err
	}
	answers = func(r *bufio.Reader) ([]byte, error) {
		frame, err := readFrame(r)
		body := kbin.Reader{Src: frame}
		body.Int32()
		found, ok := awaited.LoadAndDelete(body.Int32())
		if err != nil || !ok {
			return frame, err
		}
		answer := found.(kmsg.Response)
		if answer.IsFlexible() {
			kmsg.SkipTags(&body)
		}
		if err := errors.Join(answer.ReadFrom(body.Src), p.readdress(answer)); err != nil {
			return nil, err
		}
		header := len(frame) - len(body.Src)
		frame = answer.AppendTo(frame[:header:header])
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
		return frame, nil
	}
	return requests, answers
}

func readFrame(r *bufio.Reader) ([]byte, error) {
	size, err := r.Peek(4)
	if err != nil {
		return nil, err
	}
	if binary.BigEndian.Uint32(size) > maxFrame {
		return nil, errors.New("it is not Kafka without TLS")
	}
	frame := make([]byte, 4+binary.BigEndian.Uint32(size))
	_, err = io.ReadFull(r, frame)
	return frame, err
}

func (p *Proxy) readdress(answer kmsg.Response) (failure error) {
	move := func(host *string, port *int32) {
		if *host == "" || *port <= 0 { // the answer is an error
			return
		}
		front, err := p.ForwardKafka(net.JoinHostPort(*host, strconv.Itoa(int(*port))))
		if failure = errors.Join(failure, err); err == nil {
			at := netip.MustParseAddrPort(front)
			*host, *port = at.Addr().String(), int32(at.Port())
		}
	}
	switch a := answer.(type) {
	case *kmsg.MetadataResponse:
		for i := range a.Brokers {
			move(&a.Brokers[i].Host, &a.Brokers[i].Port)
		}
	case *kmsg.DescribeClusterResponse:
		for i := range a.Brokers {
			move(&a.Brokers[i].Host, &a.Brokers[i].Port)
		}
	case *kmsg.FindCoordinatorResponse:
		move(&a.Host, &a.Port)
		for i := range a.Coordinators {
			move(&a.Coordinators[i].Host, &a.Coordinators[i].Port)
		}
	}
	return failure
}
