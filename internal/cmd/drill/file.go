package drill

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"
)

const (
	fileVersion = 1
	maxFileSize = 1 << 20

	// MaxRate is the most requests, or messages, a second.
	MaxRate = 50_000
	// MaxCallerLag is the longest that callers can keep a stale list.
	MaxCallerLag = time.Hour
)

// A File describes a drill's load, and how to see that the work was done.
type File struct {
	Version int `yaml:"version"`
	// CallerLag is how long callers take to notice a change in the registry.
	CallerLag time.Duration `yaml:"caller_lag"`
	HTTP      HTTPLoad      `yaml:"http"`
	GRPC      GRPCLoad      `yaml:"grpc"`
	Kafka     KafkaLoad     `yaml:"kafka"`
	// Settings are for the replicas, such as a schedule that makes a job run during the drill.
	Settings map[string]string `yaml:"settings"`
	// Handled lists the ids whose work is done.
	Handled *Query `yaml:"handled"`
	// Order lists the ids in the order in which they were handled.
	Order *Query `yaml:"order"`
	// Never names what must not happen, with a query that finds it.
	Never map[string]Query `yaml:"never"`
}

// HTTPLoad is requests, sent in turn.
type HTTPLoad struct {
	Rate    float64       `yaml:"rate"`
	Timeout time.Duration `yaml:"timeout"`
	// Ready is a path that answers with success once a replica can serve.
	Ready    string    `yaml:"ready"`
	Requests []Request `yaml:"requests"`
}

// A Request is a pattern for HTTP requests.
type Request struct {
	Method  string            `yaml:"method"`
	Path    string            `yaml:"path"`
	Headers map[string]string `yaml:"headers"`
	Body    string            `yaml:"body"`
	// Status is the answer that counts as success; 0 is any from 200 to 299.
	Status int `yaml:"status"`
}

// GRPCLoad is unary calls, made in turn.
type GRPCLoad struct {
	Rate    float64       `yaml:"rate"`
	Timeout time.Duration `yaml:"timeout"`
	Calls   []Call        `yaml:"calls"`
}

// A Call is a pattern for gRPC calls.
type Call struct {
	Method   string            `yaml:"method"` // package.Service/Method
	Metadata map[string]string `yaml:"metadata"`
	Body     string            `yaml:"body"` // the request, as JSON
}

// KafkaLoad is messages, sent in turn.
type KafkaLoad struct {
	Rate     float64   `yaml:"rate"`
	Messages []Message `yaml:"messages"`
}

// A Message is a pattern for Kafka messages.
type Message struct {
	Topic   string            `yaml:"topic"`
	Key     string            `yaml:"key"`
	Headers map[string]string `yaml:"headers"`
	Value   string            `yaml:"value"`
	// Handled is false for messages that the handled query does not list.
	Handled *bool `yaml:"handled"`
}

func (m Message) leavesWork() bool { return m.Handled == nil || *m.Handled }

func (m Message) sharesKey() bool {
	return m.Key != "" && !strings.Contains(m.Key, placeholder) && m.numbered()
}

// A Query gets rows from the service's database, or lines from a shell command.
type Query struct {
	SQL     string `yaml:"sql"`
	Command string `yaml:"command"`
}

func (f File) sendsRequests() bool { return f.HTTP.Rate > 0 && len(f.HTTP.Requests) > 0 }
func (f File) sendsCalls() bool    { return f.GRPC.Rate > 0 && len(f.GRPC.Calls) > 0 }
func (f File) hasCallers() bool    { return f.sendsRequests() || f.sendsCalls() }
func (f File) sendsMessages() bool { return f.Kafka.Rate > 0 && len(f.Kafka.Messages) > 0 }

// queries returns every query by its key in the file.
func (f File) queries() map[string]Query {
	all := map[string]Query{}
	if f.Handled != nil {
		all["handled"] = *f.Handled
	}
	if f.Order != nil {
		all["order"] = *f.Order
	}
	for name, q := range f.Never {
		all["never: "+name] = q
	}
	return all
}

func defaults() File {
	const rate, timeout = 100, 30 * time.Second
	return File{
		CallerLag: time.Second,
		HTTP:      HTTPLoad{Rate: rate, Timeout: timeout}, GRPC: GRPCLoad{Rate: rate, Timeout: timeout}, Kafka: KafkaLoad{Rate: rate},
	}
}

// DefaultFile is the drill for a server that comes with no file: GET /.
func DefaultFile() File {
	f := defaults()
	f.Version, f.HTTP.Requests = fileVersion, []Request{{Method: http.MethodGet, Path: "/"}}
	return f
}

// ReadFile reads and checks a drill file.
func ReadFile(path string) (File, error) {
	in, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, maxFileSize+1))
	if err != nil {
		return File{}, err
	}
	f, err := parse(data)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

func parse(data []byte) (File, error) {
	if len(data) > maxFileSize {
		return File{}, errors.New("it is over the limit of 1 MiB")
	}
	f := defaults()
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	err := decoder.Decode(&f)
	switch {
	case f.Version != 0 && f.Version != fileVersion: // first, as another version may have other keys
		return File{}, fmt.Errorf("its version is %d, and this scaffold reads version %d", f.Version, fileVersion)
	case err != nil && !errors.Is(err, io.EOF):
		return File{}, reword(err)
	case f.Version == 0:
		return File{}, fmt.Errorf(`it has no line "version: %d"`, fileVersion)
	}
	for {
		var more any
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			break
		} else if err != nil || more != nil {
			return File{}, errors.New("it holds a second YAML document; keep the drill in one")
		}
	}
	for i := range f.HTTP.Requests {
		r := &f.HTTP.Requests[i]
		r.Method = strings.ToUpper(cmp.Or(r.Method, http.MethodGet))
	}
	return f, f.validate()
}

// rewordings put the decoder's complaints, which name Go types and quote
// values, in the file's terms.
var rewordings = []struct {
	from *regexp.Regexp
	to   string
}{
	{regexp.MustCompile(`field (.*) not found in type drill\.(\w+)`), `unknown key "$1"; the keys here are <$2>`},
	{regexp.MustCompile(`(?s)cannot unmarshal .* into string$`), `want text; put JSON in single quotes`},
	{regexp.MustCompile(`(?s)cannot unmarshal .* into time\.Duration$`), `want a duration with its unit, such as 500ms or 2s`},
	{regexp.MustCompile(`(?s)cannot unmarshal .* into (int|float64)$`), `want a number, without quotes or a unit`},
	{regexp.MustCompile(`(?s)cannot unmarshal .* into bool$`), `want true or false`},
	{regexp.MustCompile(`(?s)cannot unmarshal .* into \[\].*$`), `want a list, with "- " before each item`},
	{regexp.MustCompile(`(?s)cannot unmarshal .* into drill\.(\w+)$`), `want lines of the form "key: value", with keys from <$1>`},
	{regexp.MustCompile(`(?s)cannot unmarshal .* into map.*$`), `want lines of the form "name: value"`},
}

var keysOf = strings.NewReplacer(
	"<File>", keys[File](), "<HTTPLoad>", keys[HTTPLoad](), "<Request>", keys[Request](),
	"<GRPCLoad>", keys[GRPCLoad](), "<Call>", keys[Call](),
	"<KafkaLoad>", keys[KafkaLoad](), "<Message>", keys[Message](), "<Query>", keys[Query](),
)

func keys[T any]() string {
	var names []string
	for field := range reflect.TypeFor[T]().Fields() {
		names = append(names, field.Tag.Get("yaml"))
	}
	return strings.Join(names, ", ")
}

func reword(err error) error {
	mismatch, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		if strings.Contains(err.Error(), "cannot start any token") {
			return fmt.Errorf("%w, such as a tab, ` or @; indent with spaces, and put text in quotes", err)
		}
		return err
	}
	var errs []error
	for _, text := range mismatch.Errors[:min(len(mismatch.Errors), 10)] {
		for _, r := range rewordings {
			text = r.from.ReplaceAllString(text, r.to)
		}
		errs = append(errs, errors.New(keysOf.Replace(text)))
	}
	return errors.Join(errs...)
}

// ValidRate reports whether a drill can send at that rate, 0 meaning not at all.
func ValidRate(rate float64) bool { return rate == 0 || rate >= 1 && rate <= MaxRate }

func (f File) validate() error {
	switch {
	case f.CallerLag < 0 || f.CallerLag > MaxCallerLag:
		return fmt.Errorf("caller_lag is %s; give from 0s to 1h", f.CallerLag)
	case !ValidRate(f.HTTP.Rate) || !ValidRate(f.GRPC.Rate) || !ValidRate(f.Kafka.Rate):
		return fmt.Errorf("a rate is from 1 to %d a second, or 0 for none", MaxRate)
	case f.HTTP.Timeout <= 0 || f.GRPC.Timeout <= 0:
		return errors.New("http.timeout and grpc.timeout must be positive")
	case f.HTTP.Ready != "" && !validPath(f.HTTP.Ready):
		return errors.New("http.ready: " + pathForm)
	case len(f.HTTP.Requests)+len(f.GRPC.Calls)+len(f.Kafka.Messages) == 0:
		return errors.New("it describes no load; add http.requests, grpc.calls or kafka.messages")
	}
	for i, r := range f.HTTP.Requests {
		if err := r.validate(); err != nil {
			return fmt.Errorf("http.requests, item %d: %w", i+1, err)
		}
	}
	for i, c := range f.GRPC.Calls {
		if !grpcMethod.MatchString(c.Method) {
			return fmt.Errorf("grpc.calls, item %d: method is %q; want package.Service/Method", i+1, c.Method)
		}
	}
	for i, m := range f.Kafka.Messages {
		if !topicName.MatchString(m.Topic) {
			return fmt.Errorf("kafka.messages, item %d: topic is %q; use 1 to 249 letters, digits, '.', '_' and '-'", i+1, m.Topic)
		}
		if f.Handled != nil && m.leavesWork() && !m.numbered() {
			return fmt.Errorf("kafka.messages, item %d has no %s, so handled could not list it; put one in its value, or give it \"handled: false\"", i+1, placeholder)
		}
	}
	if f.Handled != nil && !slices.ContainsFunc(f.Kafka.Messages, Message.leavesWork) && !slices.ContainsFunc(f.HTTP.Requests, Request.leavesWork) && !slices.ContainsFunc(f.GRPC.Calls, Call.numbered) {
		return fmt.Errorf("handled has nothing to list; put %s in a message, a call, or a request other than GET, HEAD and OPTIONS", placeholder)
	}
	if f.Order != nil && !slices.ContainsFunc(f.Kafka.Messages, Message.sharesKey) {
		return fmt.Errorf("order has nothing to check; give a message the key %s, and put %s in its value", keyPlaceholder, placeholder)
	}
	for key := range f.Settings {
		if !settingKey.MatchString(key) {
			return fmt.Errorf("settings: %q is no key; want one such as job.report.every", key)
		}
	}
	for key, q := range f.queries() {
		if (strings.TrimSpace(q.SQL) == "") == (strings.TrimSpace(q.Command) == "") {
			return fmt.Errorf("%s: give either sql or command", key)
		}
	}
	return nil
}

var (
	topicName  = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
	settingKey = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)
	grpcMethod = regexp.MustCompile(`^/?[\w.]+/\w+$`)
	methodName = regexp.MustCompile(`^[A-Z][A-Z-]*$`)
)

const pathForm = "want a path that starts with /, with no host, and with spaces and % percent-encoded"

func validPath(path string) bool {
	_, err := url.Parse("http://127.0.0.1" + path)
	return err == nil && strings.HasPrefix(path, "/") && !strings.ContainsAny(path, " #")
}

func (r Request) validate() error {
	switch {
	case !validPath(r.Path):
		return errors.New("path: " + pathForm)
	case !methodName.MatchString(r.Method) || r.Method == http.MethodConnect:
		return fmt.Errorf("method is %q; want one such as GET or POST", r.Method)
	case r.Status != 0 && (r.Status < 200 || r.Status > 599):
		return fmt.Errorf("status is %d; want one from 200 to 599", r.Status)
	}
	for name, value := range r.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the header %q has a character that HTTP forbids, such as a line break", name)
		}
	}
	return nil
}
