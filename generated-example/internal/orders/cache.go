package orders

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"time"
)

// cacheTimeout keeps a slow Redis from holding up what the database can answer.
const cacheTimeout = 250 * time.Millisecond

// get caches completed orders only. They never change again, so the
// cache cannot be stale and needs no invalidation.
func (s service) get(ctx context.Context, id string) (Order, error) {
	if !validID.MatchString(id) {
		return Order{}, ErrNotFound
	}
	key := "order:" + id
	if o, ok := s.cached(ctx, key); ok {
		return o, nil
	}
	o := Order{ID: id}
	err := s.DB.QueryRowContext(ctx, `SELECT item, quantity, status FROM orders WHERE id = $1`, id).Scan(&o.Item, &o.Quantity, &o.Status)
	if errors.Is(err, sql.ErrNoRows) {
		return Order{}, ErrNotFound
	}
	if err == nil && o.Status == Completed {
		s.cache(ctx, key, o)
	}
	return o, err
}

func (s service) cached(ctx context.Context, key string) (o Order, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	data, err := s.Redis.Get(ctx, key).Bytes()
	ok = err == nil && json.Unmarshal(data, &o) == nil
	return o, ok
}

func (s service) cache(ctx context.Context, key string, o Order) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	data, err := json.Marshal(o)
	if err == nil {
		err = s.Redis.Set(ctx, key, data, s.Config.CacheTTL).Err()
	}
	if err != nil {
		slog.WarnContext(ctx, "order not cached", "id", o.ID, "error", err)
	}
}
