package orders

import (
	"context"
	"crypto/rand"
	"log/slog"

	"github.com/redis/go-redis/v9"
	"github.com/lastcall/lastcall/modules/kafka"
	"github.com/lastcall/lastcall/modules/workerpool"
	"go.uber.org/fx"
)

// Service places orders, completes them and looks them up.
type Service struct{ deps deps }

type deps struct {
	fx.In
	Store    *store
	Work     Work
	Producer *kafka.Producer
	Pool     *workerpool.Pool `name:"biz"`
	Redis    redis.UniversalClient
	Config   Config
}

func newService(d deps) *Service { return &Service{d} }

// Place accepts an order. Once it has returned one, that order will be
// completed, even if the process is killed.
func (s *Service) Place(ctx context.Context, item string, quantity int) (Order, error) {
	o := Order{ID: rand.Text(), Item: item, Quantity: quantity, Status: Pending}
	if err := o.validate(); err != nil {
		return Order{}, err
	}
	// The event goes first and carries the whole order, which the consumer stores
	// if it is missing. The other way round, a crash in between would leave an
	// order that nobody completes.
	if err := s.publish(ctx, o); err != nil {
		return Order{}, err
	}
	if err := s.deps.Store.add(ctx, o); err != nil {
		slog.WarnContext(ctx, "order accepted, but left to the consumer to store", "id", o.ID, "error", err)
	}
	return o, nil
}

// Get returns an order, or ErrNotFound.
func (s *Service) Get(ctx context.Context, id string) (Order, error) {
	if !validID.MatchString(id) {
		return Order{}, ErrNotFound
	}
	return s.getThroughCache(ctx, id)
}

// complete does the work for a stored order.
func (s *Service) complete(ctx context.Context, o Order) error {
	if err := s.deps.Work(ctx, o); err != nil {
		return err
	}
	return s.deps.Store.complete(ctx, o)
}
