package once

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/modules/internal/wire"
)

const (
	// KeyHeader holds the caller's name for a request, which it sends again with each retry.
	KeyHeader = "Idempotency-Key"
	// ReplayedHeader is "true" in the answer to a repeat.
	ReplayedHeader = "Idempotent-Replayed"
)

// A Handler serves a request in a transaction, which it must not end itself. The transaction is
// committed if its answer's status is below 400, and the answer is sent only then.
type Handler func(w http.ResponseWriter, r *http.Request, tx *sql.Tx)

// HTTP runs handle once for each [KeyHeader], and gives a repeat the first answer. Another request
// under the same key gets 422. A request without a key is run each time.
func (r *Records) HTTP(handle Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.answer(req, handle).send(w)
	})
}

// An answer is held back until the commit. As JSON, it is what a record stores.
type answer struct {
	Request string      `json:"request"` // a digest of what was asked
	Status  int         `json:"status"`
	Headers http.Header `json:"headers"`
	Body    []byte      `json:"body"`
}

func (a *answer) Header() http.Header { return a.Headers }

func (a *answer) WriteHeader(status int) {
	if a.Status == 0 && status >= http.StatusOK {
		a.Status = status
	}
}

func (a *answer) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	a.Body = append(a.Body, p...)
	return len(p), nil
}

func (a *answer) send(w http.ResponseWriter) {
	for name, values := range a.Headers {
		w.Header()[name] = append(w.Header()[name], values...)
	}
	w.WriteHeader(a.Status)
	_, _ = w.Write(a.Body) // it fails only if the caller has gone
}

func refusal(status int, text string) *answer {
	a := &answer{Headers: http.Header{}}
	http.Error(a, text, status)
	return a
}

// passing are the refusals that a retry may not get again, and that are not recorded.
var passing = []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout, http.StatusConflict, http.StatusLocked, http.StatusTooEarly, http.StatusTooManyRequests}

// An attempt is one request on its way through its transaction.
type attempt struct {
	*Records
	req     *http.Request
	tx      *sql.Tx
	key     string // of its record; "" if it has none
	request string
}

func (r *Records) answer(req *http.Request, handle Handler) *answer {
	// Having read the body, net/http also notices a caller that leaves.
	body, err := io.ReadAll(http.MaxBytesReader(nil, req.Body, r.cfg.MaxBody))
	keys := req.Header.Values(KeyHeader)
	key := strings.Trim(strings.Join(keys, ""), `" `)
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return refusal(http.StatusRequestEntityTooLarge, "the body is too large")
	case err != nil:
		return refusal(http.StatusBadRequest, "the body could not be read")
	case len(keys) > 1 || len(keys) == 1 && (key == "" || len(key) > 255):
		return refusal(http.StatusBadRequest, "give one "+KeyHeader+" of 1 to 255 characters")
	}
	ctx, cancel := context.WithCancel(req.Context()) // its end rolls the transaction back
	defer cancel()
	a := &attempt{Records: r, req: req.WithContext(ctx)}
	a.req.Body = io.NopCloser(bytes.NewReader(body))
	if key != "" {
		user, signs := callerOf(req)
		a.key, a.request = digest(r.cfg.Scope, "request", user, key), digest(append(signs, req.Method, req.URL.RequestURI(), string(body))...)
	}

	patience := time.AfterFunc(r.cfg.Wait, cancel)
	defer a.awaitTurn(ctx)()
	earlier, err := a.begin(ctx, key)
	if a.tx != nil {
		defer a.tx.Rollback() //nolint:errcheck // it does nothing after Commit
	}
	if inTime := patience.Stop(); err != nil || !inTime {
		r.refusals.Add(1)
		r.log.WarnContext(ctx, "request refused: the database did not answer in time, or another with its key is running", "error", err)
		busy := refusal(http.StatusServiceUnavailable, "not executed; send it again")
		maps.Copy(busy.Headers, http.Header{"Retry-After": {"1"}, wire.SafeToResend: {"true"}})
		return busy
	}
	if earlier != nil {
		return earlier
	}
	return a.run(handle)
}

// awaitTurn keeps the retries of a slow request from taking a connection each. It returns early if ctx ends.
func (a *attempt) awaitTurn(ctx context.Context) (leave func()) {
	for ours := make(chan struct{}); a.key != "" && ctx.Err() == nil; {
		others, taken := a.running.LoadOrStore(a.key, ours)
		if !taken {
			return func() { a.running.Delete(a.key); close(ours) }
		}
		select {
		case <-others.(chan struct{}):
		case <-ctx.Done():
		}
	}
	return func() {}
}

// begin returns the answer for a key that has a record.
func (a *attempt) begin(ctx context.Context, label string) (earlier *answer, err error) {
	db := a.db.Load()
	if db == nil {
		return nil, errNotStarted
	}
	if a.tx, err = db.BeginTx(ctx, nil); err != nil || a.key == "" {
		return nil, err
	}
	first, err := a.record(ctx, a.tx, a.key, label, a.cfg.KeepRequests)
	if err != nil {
		return nil, err
	}
	if first {
		_, err = a.tx.ExecContext(ctx, "SAVEPOINT lastcall_once")
		return nil, err
	}
	var stored []byte
	if err := a.tx.QueryRowContext(ctx, db.SQL("SELECT answer FROM lastcall_once WHERE id = ?"), a.key).Scan(&stored); err != nil {
		return nil, err
	}
	earlier = &answer{Headers: http.Header{}}
	switch {
	case json.Unmarshal(stored, earlier) != nil: // its handler has ended the transaction itself
		return refusal(http.StatusConflict, "a request with this "+KeyHeader+" has been executed, and its answer is lost"), nil
	case earlier.Request != a.request:
		a.conflicts.Add(1)
		return refusal(http.StatusUnprocessableEntity, "this "+KeyHeader+" has been used for another request"), nil
	}
	a.repeats.Add(1)
	earlier.Headers.Set(ReplayedHeader, "true")
	return earlier, nil
}

func (a *attempt) run(handle Handler) *answer {
	given, ctx := &answer{Request: a.request, Headers: http.Header{}}, a.req.Context()
	handle(given, a.req, a.tx)
	given.WriteHeader(http.StatusOK)
	refused := given.Status >= http.StatusBadRequest
	if refused && (a.key == "" || given.Status >= http.StatusInternalServerError || slices.Contains(passing, given.Status)) {
		return given
	}
	var err error
	if refused { // the answer is kept, and nothing that the handler has written
		_, err = a.tx.ExecContext(ctx, "ROLLBACK TO SAVEPOINT lastcall_once")
	}
	if a.key != "" && err == nil {
		stored, _ := json.Marshal(given) // it holds only strings and bytes
		err = a.finish(ctx, a.tx, a.key, stored)
	}
	if err == nil {
		err = a.tx.Commit()
	}
	if err != nil {
		a.log.ErrorContext(ctx, "request not known to be committed", "route", a.req.Pattern, "error", err)
		return refusal(http.StatusInternalServerError, "it may not have been executed; send it again with the same "+KeyHeader)
	}
	return given
}
