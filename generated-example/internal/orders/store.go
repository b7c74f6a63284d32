package orders

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
)

// store keeps orders in the database.
type store struct{ db *sql.DB }

func newStore(db *sql.DB) *store { return &store{db} }

// add stores an order, unless it is there already.
func (s *store) add(ctx context.Context, o Order) error {
	_, err := s.db.ExecContext(ctx,
		`INSERT INTO orders (id, item, quantity, status) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO NOTHING`,
		o.ID, o.Item, o.Quantity, o.Status)
	return err
}

func (s *store) get(ctx context.Context, id string) (Order, error) {
	o := Order{ID: id}
	err := s.db.QueryRowContext(ctx, `SELECT item, quantity, status FROM orders WHERE id = $1`, id).
		Scan(&o.Item, &o.Quantity, &o.Status)
	if errors.Is(err, sql.ErrNoRows) {
		return Order{}, ErrNotFound
	}
	return o, err
}

// complete changes the status and records the completion, both or neither.
// Only one transaction can find the order pending, so a repeat is only counted.
func (s *store) complete(ctx context.Context, o Order) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit

	result, err := tx.ExecContext(ctx, `UPDATE orders SET status = $1 WHERE id = $2 AND status = $3`, Completed, o.ID, Pending)
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err != nil {
		return err
	}
	if changed == 0 {
		_, err = tx.ExecContext(ctx, `UPDATE orders SET repeats = repeats + 1 WHERE id = $1`, o.ID)
	} else {
		_, err = tx.ExecContext(ctx, `INSERT INTO completions (id, order_id) VALUES ($1, $2)`, rand.Text(), o.ID)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}
