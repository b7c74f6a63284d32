package outbox

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/IBM/sarama"

	"github.com/lastcall/lastcall/modules/internal/kafkatrace"
	"github.com/lastcall/lastcall/modules/internal/tracing"
	"github.com/lastcall/lastcall/modules/kafka"
)

// An Outbox takes messages. It is safe for concurrent use.
type Outbox struct {
	producer *kafka.Producer
	tracer   tracing.Tracer // nil without telemetry
	commits  *commits
	relay    *relay
	store    atomic.Pointer[store] // set at the start
}

// A Tx is a transaction on the outbox's database: a *sql.Tx, or GORM's tx.Statement.ConnPool.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Add stores msg in the transaction. It is published if that commits, and never if it does not.
//
// Messages with one key are published in the order that they were added, if their transactions do not
// overlap, or lock the row that the key stands for before they call Add.
func (o *Outbox) Add(ctx context.Context, tx Tx, msg *sarama.ProducerMessage) error {
	s := o.store.Load()
	_, isTransaction := tx.(interface{ Commit() error })
	switch {
	case s == nil:
		return errors.New("outbox: the step has not started")
	case !isTransaction:
		return fmt.Errorf("outbox: Add needs a transaction, and %T is none", tx)
	case msg == nil:
		return errors.New("outbox: the message is nil")
	}
	fits := func(msg *sarama.ProducerMessage) error {
		named := *msg
		named.Headers = append(slices.Clip(msg.Headers), sarama.RecordHeader{Key: []byte(kafka.IDHeader), Value: []byte(rand.Text())})
		return o.producer.Check(&named)
	}
	err := kafkatrace.Produce(ctx, o.tracer, "create", msg, fits, func(ctx context.Context, msg *sarama.ProducerMessage) error {
		r, err := rowOf(msg)
		if err == nil {
			err = o.producer.Check(r.msg)
		}
		if err == nil {
			err = s.insert(ctx, tx, r)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	o.commits.expect(tx)
	return nil
}
