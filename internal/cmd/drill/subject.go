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
	"github.com/lastcall/lastcall/internal/catalog"
)

// A subject is what is drilled: a service on its servers, or a command.
type subject struct {
	name, dir  string
	revision   string // or "" for the working tree
	modules    catalog.Modules
	lastcall   bool // it is a service, and has our settings
	servesGRPC bool
	servers    map[string]string // the settings that locate its servers
	names      map[string]string // its own in each registry
	listeners  []string          // the settings that need a port for each replica, besides the announced one
	// command returns a replica's command. addr is for the server that it announces.
	command func(addr string, settings map[string]string) *exec.Cmd
}

// takes reports whether a setting is for a module that the subject has.
func (s *subject) takes(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	return slices.ContainsFunc(s.modules, func(m *catalog.Module) bool { return m.Section == section })
}

// A cast is every program of a drill, on one set of servers.
type cast struct {
	subject *subject
	first   *subject // that the replicas begin as: the subject, or its earlier revision
	beside  []*subject
	closers []func() error
}

func (c *cast) close() (err error) {
	for _, do := range slices.Backward(c.closers) {
		err = errors.Join(err, do())
	}
	return err
}

// open fills the cast, which must be closed even after an error.
func (c *cast) open(ctx context.Context, o Options, log io.Writer) (err error) {
	if o.Command != "" {
		c.subject, err = commandSubject(o.Dir, o.Command)
		c.first = c.subject
		return err
	}
	before := ""
	if o.From != "" { // first, since a mistake here is found quickly
		scratch, err := os.MkdirTemp("", "scaffold-from-")
		if err != nil {
			return err
		}
		c.closers = append(c.closers, func() error { return os.RemoveAll(scratch) })
		if before, err = export(ctx, o.Dir, o.From, scratch); err != nil {
			return err
		}
	}
	box, err := app.Open(ctx, o.Dir, log)
	if err != nil {
		return err
	}
	c.closers = append(c.closers, box.Close)
	c.subject = serviceSubject(box, o.File.sendsRequests())
	c.first = c.subject
	if before != "" {
		old, err := box.OpenEarlier(ctx, before, log)
		if err != nil {
			return fmt.Errorf("--from %s: %w", o.From, err)
		}
		c.closers = append(c.closers, old.Close)
		c.first = serviceSubject(old, o.File.sendsRequests())
		c.first.revision = o.From
	}
	for _, dir := range o.Beside {
		other, err := box.OpenBeside(ctx, dir, log)
		if err != nil {
			return err
		}
		c.closers = append(c.closers, other.Close)
		if other.Dir == box.Dir {
			return fmt.Errorf("--beside %s is the service that is drilled", dir)
		}
		c.beside = append(c.beside, serviceSubject(other, false))
	}
	return nil
}

func serviceSubject(box *app.Sandbox, sendsRequests bool) *subject {
	listeners := box.Listeners
	_, servesGRPC := listeners["grpc.addr"]
	announced := "http.addr"
	if _, servesHTTP := listeners[announced]; !servesHTTP && !sendsRequests {
		announced = "grpc.addr"
	}
	_, ours := listeners[announced]
	delete(listeners, announced)
	return &subject{
		name: box.Name, dir: box.Dir, modules: box.Modules(), lastcall: true, servers: box.Settings(),
		names: box.Names, servesGRPC: servesGRPC,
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
	}
}

func commandSubject(dir, line string) (*subject, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory; give the one that the command runs in", dir)
	}
	return &subject{
		dir: dir,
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
func (s *subject) suits(o Options) error {
	f := o.File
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
	if len(o.Clients) > 0 && !s.takes("client") {
		return errors.New("--client needs a service that imports the client module")
	}
	if !f.hasCallers() && !f.sendsMessages() {
		return errors.New("there is no load to send; give requests or messages a rate above 0")
	}
	return err
}
