package devstack

import (
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
)

func embedRedis(data string) (string, func() error, error) {
	var kept []keptKey
	if err := load(data, &kept); err != nil {
		return "", nil, err
	}
	server, err := miniredis.Run()
	if err != nil {
		return "", nil, err
	}
	restore(server, kept)
	done := make(chan struct{})
	var clock sync.WaitGroup
	clock.Go(func() { expireKeys(server, done) })
	lastSave := keepSaving(data, func() []keptKey { return dump(server) })
	return server.Addr(), func() error {
		close(done)
		clock.Wait()
		server.Close()
		return lastSave()
	}, nil
}

// expireKeys moves miniredis's clock, which otherwise stands still.
func expireKeys(server *miniredis.Miniredis, done <-chan struct{}) {
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for last := time.Now(); ; {
		select {
		case <-done:
			return
		case <-tick.C:
			now := time.Now()
			server.FastForward(now.Sub(last))
			last = now
		}
	}
}

// A keptKey has one of its kinds of value. The errors of miniredis's accessors are for a key of another kind.
type keptKey struct {
	DB        int
	Key, Kind string
	Expires   time.Time // or zero
	Text      string
	Items     []string
	Fields    map[string]string
	Scores    map[string]float64
	Entries   []miniredis.StreamEntry
}

func dump(server *miniredis.Miniredis) (keys []keptKey) {
	const databases = 16
	for n := range databases {
		db := server.DB(n)
		for _, key := range db.Keys() {
			k := keptKey{DB: n, Key: key, Kind: db.Type(key), Fields: map[string]string{}}
			if ttl := db.TTL(key); ttl > 0 {
				k.Expires = time.Now().Add(ttl)
			}
			switch k.Kind {
			case "string":
				k.Text, _ = db.Get(key)
			case "list":
				k.Items, _ = db.List(key)
			case "set":
				k.Items, _ = db.Members(key)
			case "zset":
				k.Scores, _ = db.SortedSet(key)
			case "stream":
				k.Entries, _ = db.Stream(key)
			case "hash":
				fields, _ := db.HKeys(key)
				for _, field := range fields {
					k.Fields[field] = db.HGet(key, field)
				}
			}
			keys = append(keys, k)
		}
	}
	return keys
}

func restore(server *miniredis.Miniredis, keys []keptKey) {
	for _, k := range keys {
		db, ttl := server.DB(k.DB), time.Until(k.Expires)
		if !k.Expires.IsZero() && ttl <= 0 {
			continue
		}
		switch k.Kind {
		case "string":
			_ = db.Set(k.Key, k.Text)
		case "list":
			_, _ = db.Push(k.Key, k.Items...)
		case "set":
			_, _ = db.SetAdd(k.Key, k.Items...)
		}
		for member, score := range k.Scores {
			_, _ = db.ZAdd(k.Key, score, member)
		}
		for _, entry := range k.Entries {
			_, _ = db.XAdd(k.Key, entry.ID, entry.Values)
		}
		for field, value := range k.Fields {
			db.HSet(k.Key, field, value)
		}
		if !k.Expires.IsZero() {
			db.SetTTL(k.Key, ttl)
		}
	}
}
