// Package stored reads the JSON files that users keep: plans, reports and records.
package stored

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
)

const maxFileSize = 128 << 20 // a plan of 1,000 steps takes up to 50 MiB

// Read reads a file of version 1 into a struct. kind names it in errors, as in "plan".
// mark is a field that no other kind has, as a plan has "edges": a report that is
// given for a plan is then refused, and not read as an empty one.
func Read(path, kind, mark string, into any) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileSize {
		return fmt.Errorf("%s is over the limit of 128 MiB", path)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var fields map[string]json.RawMessage
	err = json.Unmarshal(data, &fields)
	switch {
	case err != nil:
		return fmt.Errorf("%s is not a %s, which is JSON in UTF-8: %w", path, kind, err)
	case fields["version"] != nil && string(fields["version"]) != "1":
		return fmt.Errorf("%s has version %.20s, and this scaffold reads version 1", path, fields["version"])
	case fields["version"] == nil || fields[mark] == nil:
		return fmt.Errorf("%s is not a %s: it needs the fields \"version\" and %q", path, kind, mark)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is not a valid %s: %w", path, kind, err)
	}
	return nil
}
