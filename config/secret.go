package config

import (
	"fmt"
	"io"
	"log/slog"
)

// A Secret is a setting that fmt, slog, JSON and YAML print as "[redacted]".
// string(s) is its value. For a Secret at the key k, the key k_file names a
// file that holds the value, less any final line break.
type Secret string

const redacted = "[redacted]"

// Format hides the value from every fmt verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue hides the value from slog.
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText hides the value from encoders.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
