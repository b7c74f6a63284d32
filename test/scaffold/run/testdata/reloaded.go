package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"

	"github.com/IBM/sarama"
	"go.uber.org/fx"

	"github.com/lastcall/lastcall/modules/kafka"
)

const version = "v0"

// reloaded sends a message for each request, and stores each that it gets, with no guard against a repeat.
var reloaded = fx.Invoke(func(mux *http.ServeMux, db *sql.DB, producer *kafka.Producer, consumers *kafka.Consumers) error {
	mux.HandleFunc("POST /work", func(w http.ResponseWriter, r *http.Request) {
		if err := producer.Send(r.Context(), &sarama.ProducerMessage{Topic: "work", Value: sarama.StringEncoder(r.FormValue("id"))}); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
		fmt.Fprint(w, version)
	})
	mux.HandleFunc("GET /done", func(w http.ResponseWriter, r *http.Request) {
		var all, distinct int
		err := db.QueryRowContext(r.Context(), "SELECT count(*), count(DISTINCT id) FROM done").Scan(&all, &distinct)
		fmt.Fprint(w, all, distinct, err)
	})
	return consumers.Add(kafka.Subscription{Name: "work", Topics: []string{"work"}, Handler: func(ctx context.Context, msg *sarama.ConsumerMessage) error {
		_, err := db.ExecContext(ctx, "INSERT INTO done VALUES ($1)", string(msg.Value))
		return err
	}})
})
