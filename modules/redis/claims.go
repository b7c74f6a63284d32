package redis

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/lastcall/lastcall/modules/internal/claim"
)

// claims keeps each claim in two keys of one slot: its holder, which expires, and its latest due time.
type claims struct{ client redis.UniversalClient }

// Each script gets the holder, the term in milliseconds and the due time. The first returns a claim.Answer.
const (
	takeScript = `local holder = redis.call('GET', KEYS[1])
if holder ~= ARGV[1] then
  if ARGV[3] ~= '0' and tonumber(redis.call('GET', KEYS[2]) or '0') >= tonumber(ARGV[3]) then return 2 end
  if holder then return 0 end
end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
if ARGV[3] ~= '0' then redis.call('SET', KEYS[2], ARGV[3]) end
return 1`
	renewScript   = `if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('PEXPIRE', KEYS[1], ARGV[2]) end return 0`
	releaseScript = `if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0`
)

func (c claims) run(ctx context.Context, script string, r claim.Request) (int, error) {
	prefix := "lastcall:1:{" + r.Name + "}:" // the 1 is the version of these keys
	return c.client.Eval(ctx, script, []string{prefix + "holder", prefix + "due"}, r.Holder, r.Term.Milliseconds(), r.Due).Int()
}

func (c claims) Take(ctx context.Context, r claim.Request) (claim.Answer, error) {
	answer, err := c.run(ctx, takeScript, r)
	return claim.Answer(answer), err
}

func (c claims) Renew(ctx context.Context, r claim.Request) (bool, error) {
	kept, err := c.run(ctx, renewScript, r)
	return kept == 1, err
}

func (c claims) Release(ctx context.Context, r claim.Request) error {
	_, err := c.run(ctx, releaseScript, r)
	return err
}
