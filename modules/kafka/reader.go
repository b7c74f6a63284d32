package kafka

import (
	"errors"
	"time"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/kafka/internal/finished"
)

// worthASeek is how many finished messages it takes for opening a new reader
// to be quicker than reading past them.
const worthASeek = 20_000

// read feeds the partition until its drain begins.
func (p *partition) read() {
	for placed := false; p.live.Err() == nil; {
		reader, err := p.open(placed)
		if errors.Is(err, sarama.ErrOffsetOutOfRange) && placed {
			p.c.askToRejoin()
			return
		}
		if err != nil {
			// sarama lets go of a partition's previous reader only when its fetch has returned.
			if _, busy := errors.AsType[sarama.ConfigurationError](err); !busy {
				p.noteFetchError(err)
			}
			sleep(p.live, retryPause/10)
			continue
		}
		placed = true
		go func() {
			for err := range reader.Errors() {
				p.noteFetchError(err.Err)
			}
		}()
		ended := make(chan bool)
		go p.dispatch(reader.Messages(), ended)
		closed := <-ended
		reader.AsyncClose()
		if closed { // The offset has left the log, say. A new assignment finds its place again.
			p.c.askToRejoin()
			return
		}
	}
}

// open begins at the next message that is wanted. Until the partition is placed,
// it first holds what was committed against the log.
func (p *partition) open(placed bool) (sarama.PartitionConsumer, error) {
	if !placed {
		if err := p.findPlace(); err != nil {
			sleep(p.live, retryPause)
			return nil, err
		}
	}
	p.mu.Lock()
	from := p.progress.Wanted()
	p.progress.Pass(from)
	p.mu.Unlock()
	return p.c.reader.ConsumePartition(p.topic, p.id, from)
}

func (p *partition) findPlace() error {
	offset := func(which int64, reader sarama.IsolationLevel) (int64, error) {
		return p.c.cluster.Offset(p.live, p.topic, p.id, which, reader)
	}
	oldest, err := offset(sarama.OffsetOldest, sarama.ReadUncommitted)
	if err != nil {
		return err
	}
	end, err := offset(sarama.OffsetNewest, sarama.ReadUncommitted)
	if err != nil {
		return err
	}
	p.mu.Lock()
	found := p.committed
	p.mu.Unlock()

	resume, inRange := found, oldest <= found.Offset() && found.Offset() <= end
	switch {
	case found.Offset() < 0: // With start_at newest too: the partition came after the group's first start.
		resume = finished.Mark{High: oldest}
	case inRange && found.High > end: // the log was cut back, and those offsets will name other messages
		resume = finished.Mark{High: found.Offset()}
	case inRange || oldest <= found.High && found.High <= end: // at most some pending messages are gone
	case p.c.conf.Consumer.Offsets.Initial == sarama.OffsetOldest:
		resume = finished.Mark{High: oldest}
	default:
		if resume.High, err = offset(sarama.OffsetNewest, p.c.conf.Consumer.IsolationLevel); err != nil {
			return err
		}
		resume.Pending = nil
	}
	p.mu.Lock()
	p.progress = finished.Resume(resume)
	p.progress.Pass(oldest)
	p.moved = found.Offset() >= 0
	p.mu.Unlock()
	if found.Offset() >= 0 && !inRange {
		p.c.log.Warn("the committed kafka offset is out of range, so messages may have been missed",
			"topic", p.topic, "partition", p.id, "offset", found.Offset(), "start_at", p.c.cfg.StartAt)
	}
	return nil
}

// shouldSeek reports whether an earlier owner has finished much of what would be read next.
func (p *partition) shouldSeek(lastRead int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.progress.Wanted()-lastRead > worthASeek
}

func (p *partition) noteFetchError(err error) {
	if p.live.Err() != nil {
		return
	}
	p.mu.Lock()
	p.fetchErr, p.fetchErrAt = err, time.Now()
	p.mu.Unlock()
	if p.c.fetchWarnings.allow() {
		p.c.log.Warn("cannot read a kafka partition; trying again", "topic", p.topic, "partition", p.id, "error", err)
	}
}
