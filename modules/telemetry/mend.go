package telemetry

import (
	"slices"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// valid mends text that protobuf would refuse, and with it every span of the batch. Any caller can send such text.
func valid(text string) string { return strings.ToValidUTF8(text, "?") }

// A mended span has only valid text.
type mended struct{ sdk.ReadOnlySpan }

func mend(spans []sdk.ReadOnlySpan) []sdk.ReadOnlySpan {
	all := make([]sdk.ReadOnlySpan, len(spans))
	for i, span := range spans {
		all[i] = mended{span}
	}
	return all
}

func (m mended) Name() string { return valid(m.ReadOnlySpan.Name()) }

func (m mended) Attributes() []attribute.KeyValue { return mendAttributes(m.ReadOnlySpan.Attributes()) }

func (m mended) Status() sdk.Status {
	status := m.ReadOnlySpan.Status()
	status.Description = valid(status.Description)
	return status
}

func (m mended) Events() []sdk.Event {
	events := slices.Clone(m.ReadOnlySpan.Events())
	for i, e := range events {
		events[i].Name, events[i].Attributes = valid(e.Name), mendAttributes(e.Attributes)
	}
	return events
}

func mendAttributes(attributes []attribute.KeyValue) []attribute.KeyValue {
	attributes = slices.Clone(attributes)
	for i, a := range attributes {
		if a.Value.Type() == attribute.STRING && !utf8.ValidString(a.Value.AsString()) {
			attributes[i] = a.Key.String(valid(a.Value.AsString()))
		}
	}
	return attributes
}
