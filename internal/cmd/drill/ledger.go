package drill

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// placeholder stands for an id in the drill file.
const placeholder = "${id}"

// keyPlaceholder stands for a word that keyRun messages in a row share, so that their order can be checked.
const (
	keyPlaceholder = "${key}"
	keyRun         = 4
)

// An id numbers one request or message. It is 15 digits, so that it can stand
// for a JSON number as well as for text; the first six are the drill's own, so
// that what earlier drills left in a database is not counted.
type id string

func (i id) fill(pattern string) string { return strings.ReplaceAll(pattern, placeholder, string(i)) }

func numbered(headers map[string]string, texts ...string) bool {
	for _, value := range headers {
		texts = append(texts, value)
	}
	return strings.Contains(strings.Join(texts, "\n"), placeholder)
}

func (m Message) numbered() bool { return numbered(m.Headers, m.Key, m.Value) }

// leavesWork reports whether the handled query is to list the request.
func (r Request) leavesWork() bool {
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions
	return !reads && numbered(r.Headers, r.Path, r.Body)
}

// A ledger gives out ids, and keeps those that the service has to answer for.
// It is safe for concurrent use until the load has ended; then it is only read.
type ledger struct {
	clock   clock
	prefix  string
	pattern *regexp.Regexp // finds one of its ids

	mu       sync.Mutex
	issued   []time.Duration // when each id was
	requests []id            // answered with success
	failed   []id            // requests that may have been handled, but not twice
	messages []sentMessage
}

// A sentMessage is one that Kafka has acknowledged.
type sentMessage struct {
	id  id
	key string
	partition
	offset int64
	work   bool // the handled query is to list it
}

func newLedger() *ledger {
	prefix := fmt.Sprint(100_000 + rand.IntN(800_000))
	return &ledger{clock: clock{time.Now()}, prefix: prefix, pattern: regexp.MustCompile(prefix + `\d{9}`)}
}

func (l *ledger) next() id {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.issued = append(l.issued, l.clock.now())
	return id(fmt.Sprintf("%s%09d", l.prefix, len(l.issued)))
}

func (l *ledger) issuedAt(i id) time.Duration {
	n, _ := strconv.Atoi(string(i[len(l.prefix):])) // next has made it
	return l.issued[n-1]
}

func (l *ledger) answered(request id, well bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if well {
		l.requests = append(l.requests, request)
	} else {
		l.failed = append(l.failed, request)
	}
}

func (l *ledger) acknowledged(m sentMessage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.messages = append(l.messages, m)
}
