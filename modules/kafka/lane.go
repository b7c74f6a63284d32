package kafka

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/kafka/internal/cluster"
)

// A topic is the producer's lanes for one. The producer's lock guards all that is in this file.
type topic struct {
	name        string
	partitioner sarama.Partitioner
	unplaced    *lane // records that wait for the topic's partitions to be known
	lanes       []*lane

	err      error // why the cluster lists no partition
	errSince time.Time
}

// missingPatience is how long brokers have to create a topic on its first use.
const missingPatience = 5 * time.Second

// isMissing reports whether the topic does not exist or is forbidden, and is unlikely to appear soon.
func (t *topic) isMissing() bool { return t.err != nil && time.Since(t.errSince) > missingPatience }

// A lane is one partition's queue.
//
// Its first records are sealed into a batch, which is sent, to whichever broker
// leads, until it is acknowledged or given up. Nothing overtakes that batch and its
// bytes never change, so a broker that has it already knows it by its sequence number.
type lane struct {
	topic     *topic
	partition int32
	records   []*record // oldest first; some may be settled
	pending   int       // those that are not

	batch    *sarama.RecordBatch // of the first records; nil between batches
	doubtful bool                // a broker may have stored the batch
	request  *request            // that carries the batch now
	retryAt  time.Time
	err      error // the latest failure
	most     int   // records in a batch; it is lowered to find one that the broker refuses

	identity *sarama.InitProducerIDResponse // nil until it takes the producer's
	spent    *sarama.InitProducerIDResponse // one whose sequence it has lost track of
	sequence int32
}

func (p *Producer) topic(name string) *topic {
	t := p.topics[name]
	if t == nil {
		t = &topic{name: name, partitioner: p.conf.Producer.Partitioner(name)}
		t.unplaced = &lane{topic: t}
		p.topics[name] = t
		p.cluster.Watch(name, p.conf.Metadata.AllowAutoTopicCreation)
	}
	return t
}

// lookUp asks for a new view, and for a topic that was missing from the last to be created.
func (p *Producer) lookUp(t *topic) {
	p.cluster.Watch(t.name, t.err != nil && p.conf.Metadata.AllowAutoTopicCreation)
	p.cluster.Poke()
}

// place chooses a record's partition. One that may go anywhere goes where there is a leader.
func (p *Producer) place(t *topic, r *record, view *cluster.View) (*lane, error) {
	if r.lane != nil && r.lane != t.unplaced { // it has waited for room
		return r.lane, nil
	}
	leaders := view.Topics[t.name].Partitions
	for len(t.lanes) < len(leaders) {
		t.lanes = append(t.lanes, &lane{topic: t, partition: int32(len(t.lanes)), most: math.MaxInt})
		p.lanes++
	}
	if r.partition != nil && *r.partition >= 0 && int(*r.partition) < len(leaders) {
		r.lane = t.lanes[*r.partition]
		return r.lane, nil
	}
	choices, consistent := t.lanes[:len(leaders)], t.partitioner.RequiresConsistency()
	if dynamic, ok := t.partitioner.(sarama.DynamicConsistencyPartitioner); ok {
		consistent = dynamic.MessageRequiresConsistency(&r.msg)
	}
	if !consistent {
		served := slices.DeleteFunc(slices.Clone(choices), func(l *lane) bool { return leaders[l.partition].Addr == "" })
		if len(served) > 0 {
			choices = served
		}
	}
	choice, err := t.partitioner.Partition(&r.msg, int32(len(choices)))
	if err != nil {
		return nil, err
	}
	if choice < 0 || int(choice) >= len(choices) {
		return nil, sarama.ErrInvalidPartition
	}
	r.lane = choices[choice]
	return r.lane, nil
}

func (p *Producer) push(l *lane, r *record) {
	r.lane, l.records = l, append(l.records, r)
	l.pending++
	p.active[l] = struct{}{}
}

// placeWaiting moves records to their partitions, once those are known.
func (p *Producer) placeWaiting(t *topic, view *cluster.View) {
	for _, r := range t.unplaced.records {
		if r.settled {
			continue
		}
		if to, err := p.place(t, r, view); err != nil {
			p.settle(r, err)
		} else {
			t.unplaced.pending--
			p.push(to, r)
		}
	}
	t.unplaced.records = nil
}

// maxBatch keeps a batch within the brokers' default limit of a little over 1 MiB.
const maxBatch = 1_000_000

// seal makes a batch of the first records, unless the lane has one.
func (l *lane) seal(conf *sarama.Config) {
	if l.batch != nil {
		return
	}
	l.prune()
	n, size := 1, l.records[0].size
	for ; n < min(len(l.records), l.most) && !l.records[0].alone && !l.records[n].alone; n++ {
		size += l.records[n].size
		if size > min(maxBatch, conf.Producer.MaxMessageBytes) || n == conf.Producer.Flush.MaxMessages {
			break
		}
	}
	l.batch, l.doubtful = encodeBatch(l.records[:n], conf), false
	if l.identity != nil {
		l.batch.ProducerID, l.batch.ProducerEpoch, l.batch.FirstSequence = l.identity.ProducerID, l.identity.ProducerEpoch, l.sequence
	}
}

// prune lets go of the records that were given up, except those of the batch.
func (l *lane) prune() {
	if sealed := len(l.sealed()); l.pending < len(l.records) {
		rest := slices.DeleteFunc(l.records[sealed:], func(r *record) bool { return r.settled })
		l.records = l.records[:sealed+len(rest)]
	}
}

func (l *lane) sealed() []*record {
	if l.batch == nil {
		return nil
	}
	return l.records[:len(l.batch.Records)]
}

// unseal gives the batch up. If a broker may have it, its sequence numbers cannot
// be used again: the next batch would be taken for a repeat, and dropped.
func (l *lane) unseal() {
	if l.doubtful && l.identity != nil {
		l.identity, l.spent, l.sequence = nil, l.identity, 0
	}
	l.batch, l.doubtful = nil, false
}

// answered acts on what came of sending the batch. block is nil without an answer.
func (p *Producer) answered(l *lane, block *sarama.ProduceResponseBlock, err error) {
	l.request, l.err = nil, err
	batch := l.sealed()
	switch {
	case err == nil || isAny(err, sarama.ErrDuplicateSequenceNumber):
		for i, r := range batch {
			r.msg.Partition, r.msg.Offset = l.partition, block.Offset+int64(i)
			if !block.Timestamp.IsZero() {
				r.msg.Timestamp = block.Timestamp
			}
			p.settle(r, nil)
		}
		l.sequence = int32((int64(l.sequence) + int64(len(batch))) % (math.MaxInt32 + 1))
		if l.most < math.MaxInt/2 {
			l.most++
		}
		clear(batch)
		l.records, l.batch, l.err = l.records[len(batch):], nil, nil
	case isAny(err, sarama.ErrOutOfOrderSequenceNumber, sarama.ErrUnknownProducerID, sarama.ErrInvalidProducerEpoch):
		// The broker has forgotten this identity, and has not stored the batch.
		l.doubtful, l.retryAt = true, time.Now().Add(p.conf.Producer.Retry.Backoff)
		l.unseal()
	case isRetriable(err):
		l.doubtful, l.retryAt = true, time.Now().Add(p.conf.Producer.Retry.Backoff)
		p.cluster.Poke()
	case len(batch) > 1 && isAny(err, sarama.ErrMessageSizeTooLarge, sarama.ErrMessageSetSizeTooLarge, sarama.ErrInvalidRecord, sarama.ErrInvalidTimestamp):
		// One record spoils a batch for the others.
		l.most = len(batch) / 2
		l.unseal()
	default:
		for _, r := range batch {
			p.settle(r, err)
		}
		l.unseal()
	}
}

// isRetriable reports whether a batch that failed with err may be taken later, or by another broker.
func isRetriable(err error) bool {
	if _, unencodable := errors.AsType[sarama.PacketEncodingError](err); unencodable {
		return false
	}
	return !cluster.Answered(err) || isAny(err,
		sarama.ErrNotLeaderForPartition, sarama.ErrLeaderNotAvailable, sarama.ErrUnknownTopicOrPartition, sarama.ErrRequestTimedOut,
		sarama.ErrNotEnoughReplicas, sarama.ErrNotEnoughReplicasAfterAppend, sarama.ErrKafkaStorageError, sarama.ErrNetworkException,
		sarama.ErrInvalidMessage, sarama.ErrReplicaNotAvailable, sarama.ErrBrokerNotAvailable, sarama.ErrSASLAuthenticationFailed)
}
