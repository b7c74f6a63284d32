package orders

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
)

const maxBody = 1 << 16

func addRoutes(mux *http.ServeMux, s *Service) {
	mux.HandleFunc("POST /orders", s.handlePost)
	mux.HandleFunc("GET /orders/{id}", s.handleGet)
}

func (s *Service) handlePost(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Item     string `json:"item"`
		Quantity int    `json:"quantity"`
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&body); err != nil {
		replyError(w, r, fmt.Errorf("%w: %w", ErrInvalid, err))
		return
	}
	o, err := s.Place(r.Context(), body.Item, body.Quantity)
	if err != nil {
		replyError(w, r, err)
		return
	}
	w.Header().Set("Location", "/orders/"+o.ID)
	reply(w, http.StatusAccepted, o)
}

func (s *Service) handleGet(w http.ResponseWriter, r *http.Request) {
	o, err := s.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		replyError(w, r, err)
		return
	}
	reply(w, http.StatusOK, o)
}

func replyError(w http.ResponseWriter, r *http.Request, err error) {
	status, message := http.StatusInternalServerError, "internal error"
	switch {
	case errors.Is(err, ErrInvalid):
		status, message = http.StatusBadRequest, err.Error()
	case errors.Is(err, ErrNotFound):
		status, message = http.StatusNotFound, err.Error()
	default:
		slog.ErrorContext(r.Context(), "request failed", "route", r.Pattern, "error", err)
	}
	reply(w, status, map[string]string{"error": message})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}
