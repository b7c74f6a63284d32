package orders

import (
	"errors"
	"fmt"
	"regexp"
)

// Errors that are the caller's doing.
var (
	ErrInvalid  = errors.New("invalid order")
	ErrNotFound = errors.New("no such order")
)

// Status says how far an order has got.
type Status string

// An order goes from Pending to Completed, and never back.
const (
	Pending   Status = "pending"
	Completed Status = "completed"
)

// An Order asks for some quantity of an item.
type Order struct {
	ID       string `json:"id"`
	Item     string `json:"item"`
	Quantity int    `json:"quantity"`
	Status   Status `json:"status"`
}

var (
	validID   = regexp.MustCompile(`^[\w-]{1,64}$`)
	validItem = regexp.MustCompile(`^\P{Cc}{1,200}$`)
)

// validate refuses, before it is accepted, an order that could never be stored.
func (o Order) validate() error {
	switch {
	case !validID.MatchString(o.ID):
		return fmt.Errorf("%w: id must be 1 to 64 letters, digits, '-' or '_'", ErrInvalid)
	case !validItem.MatchString(o.Item):
		return fmt.Errorf("%w: item must be 1 to 200 printable characters", ErrInvalid)
	case o.Quantity < 1 || o.Quantity > 1000:
		return fmt.Errorf("%w: quantity must be from 1 to 1000", ErrInvalid)
	}
	return nil
}
