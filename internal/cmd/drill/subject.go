package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/lifecycle"
)

// A subject is what is drilled: a service on its servers, or a command.
type subject struct {
	dir           string
	lastcall      bool // it is a service, and has our settings
	servesGRPC    bool
	callsServices bool              // its consumers may need its own replicas to stay listed
	servers       map[string]string // the settings that locate its servers
	names         map[string]string // its own in each registry
	listeners     []string          // the settings that need a port for each replica, besides the announced one
	// command returns a replica's command. addr is for the server that it announces.
	command func(addr string, settings map[string]string) *exec.Cmd
	close   func() error
}

func openSubject(ctx context.Context, o Options, log io.Writer) (*subject, error) {
	if o.Command != "" {
		return commandSubject(o.Dir, o.Command)
	}
	box, err := app.Open(ctx, o.Dir, log)
	if err != nil {
		return nil, err
	}
	listeners := box.Listeners
	_, servesGRPC := listeners["grpc.addr"]
	announced := "http.addr"
	if _, servesHTTP := listeners[announced]; !servesHTTP && !o.File.sendsRequests() {
		announced = "grpc.addr"
	}
	_, ours := listeners[announced]
	delete(listeners, announced)
	return &subject{
		dir: box.Dir, lastcall: true, servers: box.Settings(), close: box.Close,
		names: box.Names, servesGRPC: servesGRPC, callsServices: len(box.Modules().In(lifecycle.Client)) > 0,
		listeners: slices.Collect(maps.Keys(listeners)),
		command: func(addr string, settings map[string]string) *exec.Cmd {
			if ours {
				settings[announced] = addr
			} else { // a server of its own listens on $PORT
				for key := range settings {
					if strings.HasSuffix(key, advertisedPort) {
						settings[key] = portOf(addr)
					}
				}
			}
			return box.Command(settings)
		},
	}, nil
}

func commandSubject(dir, line string) (*subject, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory; give the one that the command runs in", dir)
	}
	return &subject{
		dir:   dir,
		close: func() error { return nil },
		command: func(addr string, settings map[string]string) *exec.Cmd {
			// exec lets the signal reach the server and not a shell; env lets the line set variables.
			cmd := exec.Command("sh", "-c", "exec env "+strings.ReplaceAll(line, "{port}", portOf(addr)))
			cmd.Dir = dir
			app.Configure(cmd, settings)
			return cmd
		},
	}, nil
}

// suits refuses a drill that needs a server which the subject does not use.
func (s *subject) suits(f File) error {
	why := "the service does not import the %s module"
	if !s.lastcall {
		why = "--command starts no servers for the %s module"
	}
	var err error
	if f.sendsMessages() && s.servers["kafka.brokers"] == "" {
		err = fmt.Errorf("the drill file has kafka.messages, but "+why+"; remove them, or give --message-rate 0", "kafka")
	}
	if f.sendsCalls() && !s.servesGRPC {
		err = errors.New("the drill file has grpc.calls, which need a service that imports the grpcserver module")
	}
	for key, q := range f.queries() {
		if q.SQL != "" && s.servers["sql.dsn"] == "" {
			err = cmp.Or(err, fmt.Errorf("%s is SQL, but "+why+"; use a command instead", key, "sqldb"))
		}
	}
	if !f.hasCallers() && !f.sendsMessages() {
		return errors.New("there is no load to send; give requests or messages a rate above 0")
	}
	return err
}
