package devstack

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lastcall/lastcall/modules/internal/nacosserver"
)

// An embedder starts a stand-in, and returns where it is and how to stop it. data is a directory that
// it keeps its data in, or "" if it is to keep none.
type embedder func(data string) (location string, stop func() error, err error)

// A server is what devstack knows of a Backend. The zero value suits one that has
// no stand-in, and is located by the setting addrs.
type server struct {
	key, variable string            // the setting within its section, and the DEVSTACK_ variable, that locate it
	embed         embedder          // nil without a stand-in
	more          map[string]string // further settings within its section
	named         bool              // the settings can list more of its kind, under named
}

var onLoopback = map[string]string{"advertise_ip": "127.0.0.1"}

var servers = map[Backend]server{
	Kafka:     {key: "brokers", embed: embedKafka, named: true},
	Nacos:     {embed: embedNacos, more: onLoopback},
	Redis:     {embed: embedRedis, named: true},
	SQL:       {key: "dsn", variable: "DEVSTACK_SQL_DSN", embed: embedSQLite, named: true},
	ZooKeeper: {more: onLoopback},
}

// Setting returns the setting that says where the backend is, such as kafka.brokers.
func (b Backend) Setting() string { return string(b) + "." + cmp.Or(servers[b].key, "addrs") }

// Variable returns the environment variable that names a real server for the
// backend, such as DEVSTACK_KAFKA.
func (b Backend) Variable() string {
	return cmp.Or(servers[b].variable, "DEVSTACK_"+strings.ToUpper(string(b)))
}

// Embedded reports whether the backend has a stand-in. Any other needs its Variable.
func (b Backend) Embedded() bool { return servers[b].embed != nil }

// start points a section of the settings at the real server, or else at a stand-in.
func (s *Stack) start(b Backend, section string) error {
	if b == SQL {
		return s.startDatabase(section)
	}
	location := os.Getenv(b.Variable())
	if location == "" {
		if !b.Embedded() {
			return fmt.Errorf("there is no embedded %s; run one, and give its address as in %s=HOST:PORT", b, b.Variable())
		}
		var err error
		if location, err = s.pool.locate(section, servers[b].embed); err != nil {
			return err
		}
	}
	s.settings[section+strings.TrimPrefix(b.Setting(), string(b))] = location
	for key, value := range servers[b].more {
		s.settings[section+"."+key] = value
	}
	return nil
}

func embedKafka(data string) (string, func() error, error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(4), kfake.DataDir(data))
	if err != nil {
		return "", nil, err
	}
	// Nobody could have created a service's topics, so any mention does, even a consumer's.
	cluster.ControlKey(int16(kmsg.Metadata), func(request kmsg.Request) (kmsg.Response, error, bool) {
		lookup := request.(*kmsg.MetadataRequest)
		lookup.AllowAutoTopicCreation = true
		if data != "" { // kfake stores a topic that it has made by itself only when it is closed, which a kill prevents
			cluster.SleepControl(func() {
				for _, t := range lookup.Topics {
					if t.Topic != nil {
						_ = cluster.CreateTopic(*t.Topic, 0, nil) // it may exist
					}
				}
			})
		}
		return nil, nil, false
	})
	return cluster.ListenAddrs()[0], func() error { cluster.Close(); return nil }, nil
}

func embedNacos(data string) (string, func() error, error) {
	var documents []nacosserver.Document
	if err := load(data, &documents); err != nil {
		return "", nil, err
	}
	server, err := nacosserver.Start(nacosserver.Options{Documents: documents})
	if err != nil {
		return "", nil, err
	}
	lastSave := keepSaving(data, server.Documents)
	return server.Addr(), func() error { return errors.Join(server.Close(), lastSave()) }, nil
}
