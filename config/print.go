package config

import (
	"encoding"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A Setting is a key that the app has read, and the value that it runs on.
type Setting struct {
	Key   string
	Value string // with any secret redacted
	From  string // such as "lastcall.yaml:12", "LASTCALL_HTTP_ADDR" or "default"

	exact string // Value with nothing redacted, to tell a change by
}

// Settings returns those that the app has read, by key.
func (s *Source) Settings() (all []Setting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, read := range s.sections {
		for _, setting := range read.settings {
			setting.exact = ""
			all = append(all, setting)
		}
	}
	slices.SortStableFunc(all, func(a, b Setting) int { return strings.Compare(a.Key, b.Key) })
	return slices.Compact(all)
}

// Print writes [Source.Settings] as a table.
func (s *Source) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SETTING\tFROM\tVALUE")
	for _, setting := range s.Settings() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", setting.Key, setting.From, setting.Value)
	}
	return table.Flush()
}

func describe(prefix string, v reflect.Value, origins map[string]*entry) (settings []Setting) {
	for name, field := range fieldsOf(v) {
		key, from := prefix+"."+name, "default"
		if isSection(field.Type()) {
			settings = append(settings, describe(key, field, origins)...)
			continue
		}
		if e := origins[key]; e != nil && e.where == fromEnvironment {
			from = e.spell(e.key)
		} else if e != nil {
			from = e.where
		}
		exact := printer{}.named(key, field)
		if e := origins[key]; e != nil && field.Kind() == reflect.Struct {
			exact += fingerprint(e.node)
		}
		settings = append(settings, Setting{key, printer{hide: true}.named(key, field), from, exact})
	}
	return settings
}

func markAdjusted(after, before []Setting) []Setting {
	for i := range after {
		if after[i].exact != before[i].exact {
			after[i].From = "config.Adjust"
		}
	}
	return after
}

var (
	// secretName matches the key of a text that should have been a Secret.
	secretName = regexp.MustCompile(`(?i)passw|pwd|(^|[^a-z])pass($|[^a-z])|passphrase|secret|token|credential|authorization|cookie|private|salt|dsn|webhook|keys?$|(^|[^a-z])(key|auth)s?($|[^a-z])`)
	// embedded matches a password within a URL or a DSN.
	embedded = regexp.MustCompile(`(?i)^(bearer|basic) |://.*@|^[^/@\s]+:.*@|(passw\w*|pwd|secret|token|key|sig\w*)\s*=`)
)

// A printer writes a value on one line.
type printer struct {
	hide   bool
	secret bool // the value lies under a key that matches secretName
	depth  int
}

func (p printer) named(key string, v reflect.Value) string {
	p.secret = p.secret || secretName.MatchString(key) && !strings.HasSuffix(key, "_file")
	return p.value(v)
}

func (p printer) value(v reflect.Value) string {
	if p.depth++; p.depth > maxDepth {
		return "..."
	}
	var parts []string
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Interface) && v.IsNil():
		return "null"
	case v.Type() == reflect.TypeFor[Secret]():
		p.secret = true
		return p.text(v.String())
	case kind == reflect.Interface && p.secret: // it may hold a PIN that YAML has read as a number
		return p.text(fmt.Sprint(v))
	case kind == reflect.Interface:
		return p.value(v.Elem())
	case ownText(v) != "" && (p.hide || kind == reflect.Struct || kind == reflect.Pointer): // a type may mask its own value
		return p.text(ownText(v))
	case kind == reflect.Pointer:
		return p.value(v.Elem())
	case kind == reflect.String:
		return p.text(v.String())
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return p.text(string(v.Bytes()))
	case kind == reflect.Slice || kind == reflect.Array:
		for _, item := range v.Seq2() {
			parts = append(parts, p.value(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case kind == reflect.Map:
		for key, item := range v.Seq2() {
			parts = append(parts, printer{hide: p.hide}.value(key)+": "+p.named(fmt.Sprint(key), item))
		}
		slices.Sort(parts)
	case kind == reflect.Struct && decodesItself(v.Type()): // nothing says which of its fields are secret
		if p.hide {
			return "(not shown)"
		}
		return fmt.Sprintf("%#v", v)
	case kind == reflect.Struct:
		for name, field := range fieldsOf(v) {
			parts = append(parts, name+": "+p.named(name, field))
		}
	default:
		return fmt.Sprint(v)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// ownText is "" unless v can write itself as text.
func ownText(v reflect.Value) string {
	if v.CanInterface() && v.Type().Implements(reflect.TypeFor[encoding.TextMarshaler]()) && v.Type() != reflect.TypeFor[*Secret]() {
		text, _ := v.Interface().(encoding.TextMarshaler).MarshalText()
		return string(text)
	}
	return ""
}

func (p printer) text(s string) string {
	if p.hide && s != "" && (p.secret || embedded.MatchString(s)) {
		return redacted
	}
	return strconv.Quote(s)
}
