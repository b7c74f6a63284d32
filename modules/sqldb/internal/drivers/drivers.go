// Package drivers is where sqldb finds the driver packages that a program links.
package drivers

import (
	"crypto/tls"
	"database/sql/driver"
	"log/slog"

	"github.com/lastcall/lastcall/modules/internal/tracing"
)

// Linked holds the drivers by their value of sql.driver. Only init functions write to it.
var Linked = map[string]Driver{}

// Driver adapts one database driver.
type Driver struct {
	// Parse prepares connections without making one. Its error holds no part
	// of the DSN that could be a password.
	Parse func(Settings) (Database, error)
	// Blank returns a pointer to an empty value of the struct that Parse passes
	// to Settings.Adjust.
	Blank func() any
}

// Settings are what a driver needs of the module's settings.
type Settings struct {
	DSN      string
	Password string         // replaces the DSN's unless empty
	TLS      *tls.Config    // replaces the DSN's unless nil, and rules out plain text
	Log      *slog.Logger   // for what the driver would print
	Tracer   tracing.Tracer // nil without telemetry
	Adjust   func(any)      // runs the user's functions on the driver's own struct
}

// Database is a parsed DSN.
type Database struct {
	Connector driver.Connector
	// Traced says that the driver makes its own spans, so that its connections need no wrapper.
	Traced bool
	// Addr says where the database is, for errors.
	Addr string
	// Permanent reports whether waiting cannot cure a failure to connect.
	Permanent func(error) bool
}
