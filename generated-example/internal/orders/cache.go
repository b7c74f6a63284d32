package orders

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"
)

// cacheTimeout keeps a slow Redis from holding up what the database can answer.
const cacheTimeout = 250 * time.Millisecond

// getThroughCache caches completed orders only. They never change again, so the
// cache cannot be stale and needs no invalidation.
func (s *Service) getThroughCache(ctx context.Context, id string) (Order, error) {
	key := "order:" + id
	if o, ok := s.cached(ctx, key); ok {
		return o, nil
	}
	o, err := s.deps.Store.get(ctx, id)
	if err == nil && o.Status == Completed {
		s.cache(ctx, key, o)
	}
	return o, err
}

func (s *Service) cached(ctx context.Context, key string) (o Order, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	data, err := s.deps.Redis.Get(ctx, key).Bytes()
	ok = err == nil && json.Unmarshal(data, &o) == nil
	return o, ok
}

func (s *Service) cache(ctx context.Context, key string, o Order) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	data, err := json.Marshal(o)
	if err == nil {
		err = s.deps.Redis.Set(ctx, key, data, s.deps.Config.CacheTTL).Err()
	}
	if err != nil {
		slog.WarnContext(ctx, "order not cached", "id", o.ID, "error", err)
	}
}
