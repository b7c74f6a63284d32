package edit

import (
	"regexp"
	"strings"
)

// A sign is the functions of well-known libraries that do one kind of thing, by their full names.
type sign struct{ *regexp.Regexp }

func signOf(patterns ...string) sign { return sign{regexp.MustCompile(strings.Join(patterns, "|"))} }

var (
	serves = signOf(
		`net/http(\.Server\))?\.(ListenAndServe|Serve)(TLS)?$`, `grpc\.Server\)\.Serve$`, `gin\.Engine\)\.Run(TLS|Unix|Listener)?$`,
		`labstack/echo.*\.(Echo|StartConfig)\)\.Start`, `gofiber/fiber.*\.App\)\.Listen`, `fasthttp(\.Server\))?\.(ListenAnd)?Serve(TLS|UNIX)?$`,
		`hertz/.*\)\.(Spin|Run)$`, `kratos/.*transport/\w+\.Server\)\.Start$`, `iris.*\.Application\)\.(Listen|Run)$`, `http3\.Server\)\.(ListenAnd)?Serve`,
		`thrift\.T\w*Server\)\.Serve$`)
	endsServing = signOf(
		`net/http\.Server\)\.(Shutdown|Close)$`, `grpc\.Server\)\.(Graceful)?Stop$`, `labstack/echo.*\.Echo\)\.(Shutdown|Close)$`,
		`(gofiber/fiber.*\.App|fasthttp\.Server|hertz/.*|iris.*\.Application|http3\.Server)\)\.Shutdown`, `(kratos/.*transport/\w+\.|thrift\.T\w*)Server\)\.Stop$`)
	consumes = signOf(
		`sarama\.Consumer\w*\)\.Consume(Partition)?$`, `kafka[^)]*\.(Reader|Consumer)\)\.(FetchMessage|ReadMessage|Poll)$`, `kgo\.Client\)\.Poll`,
		`amqp[^)]*\.Channel\)\.Consume`, `nats-io/[^)]*\)\.((Chan|Pull)?(Queue)?Subscribe(Sync)?|Consume)$`, `cron[^)]*\.(Cron|Scheduler)\)\.(Start|Run)`,
		`asynq\.(Server|Scheduler)\)\.(Start|Run)$`, `watermill/message\.Router\)\.Run$`, `pubsub[^)]*\.Subscri\w+\)\.Receive$`,
		`sqs\.\w+\)\.ReceiveMessage`, `go-nsq\.Consumer\)\.ConnectTo`, `temporal\.io/sdk/worker\.Worker\)\.(Start|Run)$`, `rocketmq[^)]*PushConsumer\)\.Start$`,
		`go-redis/[^)]*\)\.XReadGroup$`, `pulsar\.Consumer\)\.Receive$`, `goka\.Processor\)\.Run$`)
	endsConsuming = signOf(`(sarama\.ConsumerGroup|kafka[^)]*\.(Reader|Consumer))\)\.Close$`)
	announces     = signOf(`consul/api\.Agent\)\.Service(Der|R)egister`, `nacos[^)]*\)\.(Der|R)egisterInstance$`, `fargo\.EurekaConnection\)\.(Der|R)egisterInstance$`,
		`etcd[^)]*endpoints\.Manager\)\.(Add|Delete)Endpoint$`)

	// closesStore is of things that the app's other parts are likely to use.
	closesStore = signOf(`(sql\.DB|pgxpool\.Pool|pgx[^)]*\.Conn|bun\.\w*DB|xorm[^)]*\.Engine|badger[^)]*\.DB|bolt\.DB|leveldb\.DB|gocql\.Session)\)\.Close$`,
		`redis[^)]*\.(\w*Client|Ring|Pool)\)\.Close$`, `mongo\.Client\)\.Disconnect$`, `/ent\.Client\)\.Close$`, `grpc\.ClientConn\)\.Close$`,
		`sarama\.\w*Producer\)\.(Async)?Close$`, `kafka[^)]*\.(Writer|Producer)\)\.Close$`)
	// closesBroker is of connections that both consume and send, and sends shows the latter.
	closesBroker = signOf(`(nats\.go\.Conn|amqp[^)]*\.(Connection|Channel)|kgo\.Client|sarama\.Client)\)\.(Close|Drain)$`)
	sends        = signOf(`nats-io/[^)]*\)\.(Publish|Request)`, `amqp[^)]*\.Channel\)\.Publish`, `kgo\.Client\)\.(Try)?Produce`, `sarama\.New\w+ProducerFromClient$`)
	// prepares is of work that later hooks are likely to need done.
	prepares = signOf(`(database/sql|gorm\.io/gorm|jmoiron/sqlx)\.(Open|Connect)$`, `(pgxpool\.New|pgx[^.]*\.Connect|mongo\.Connect)\w*$`, `gorm\.DB\)\.AutoMigrate$`,
		`migrate[^)]*\.Migrate\)\.Up$`, `goose[^.]*\.(Provider\)\.)?Up`)
	// requests is of calls to a server, and dials of connections to anything.
	requests = signOf(`net/http(\.Client\))?\.(Get|Head|Post|PostForm|Do)$`, `grpc\.(Dial|DialContext|NewClient)$`, `resty[^)]*\.Request\)\.(Get|Post|Execute)$`)
	dials    = signOf(`^(\(\*)?net(\.Dialer\))?\.Dial`)
)

// find returns the first step that shows the sign, or nil. One without doubt comes before the others.
func (t trace) find(s sign) (found *step) {
	for i, candidate := range t.steps {
		if (found == nil || found.doubtful && !candidate.doubtful) && s.MatchString(candidate.function.FullName()) {
			found = &t.steps[i]
		}
	}
	return found
}

// String names the function, as in "http's Serve".
func (s *step) String() string { return s.function.Pkg().Name() + "'s " + s.function.Name() }
