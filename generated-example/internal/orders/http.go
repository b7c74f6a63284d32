package orders

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

// patience is how long a request waits for the database, before its caller is told to try again.
const patience = 2 * time.Second

func addRoutes(mux *http.ServeMux, s service) {
	mux.Handle("POST /orders", s.Once.HTTP(s.place))
	mux.HandleFunc("GET /orders/{id}", s.show)
}

// place stores an order and its event, both or neither, and once for each Idempotency-Key.
// An order that has been accepted will be completed, even if the process is killed.
func (s service) place(w http.ResponseWriter, r *http.Request, tx *sql.Tx) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	var o Order
	if err := json.NewDecoder(r.Body).Decode(&o); err != nil {
		replyError(w, r, fmt.Errorf("%w: %w", ErrInvalid, err))
		return
	}
	o.ID, o.Status = rand.Text(), Pending
	err := o.validate()
	if err == nil {
		_, err = tx.ExecContext(ctx, `INSERT INTO orders (id, item, quantity, status) VALUES ($1, $2, $3, $4)`, o.ID, o.Item, o.Quantity, o.Status)
	}
	if err == nil {
		err = s.publish(ctx, tx, o)
	}
	if err != nil {
		replyError(w, r, err)
		return
	}
	w.Header().Set("Location", "/orders/"+o.ID)
	reply(w, http.StatusAccepted, o)
}

func (s service) show(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	o, err := s.get(ctx, r.PathValue("id"))
	if err != nil {
		replyError(w, r, err)
		return
	}
	reply(w, http.StatusOK, o)
}

func replyError(w http.ResponseWriter, r *http.Request, err error) {
	status, message := http.StatusServiceUnavailable, "not executed; try again"
	switch {
	case errors.Is(err, ErrInvalid):
		status, message = http.StatusBadRequest, err.Error()
	case errors.Is(err, ErrNotFound):
		status, message = http.StatusNotFound, err.Error()
	default:
		w.Header().Set("Retry-After", "1")
		slog.ErrorContext(r.Context(), "request failed", "route", r.Pattern, "error", err)
	}
	reply(w, status, map[string]string{"error": message})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}
