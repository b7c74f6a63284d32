package dev

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/catalog"
	"github.com/lastcall/lastcall/modules/devstack"
)

// describe lists a build's servers, each on a line with a command that looks into it.
func (s *service) describe(box *app.Sandbox) (rows string) {
	settings := box.Settings()
	for _, m := range catalog.All.Where(func(m *catalog.Module) bool { return m.Backend != "" }) {
		last := strings.TrimPrefix(m.Backend.Setting(), m.Section)
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			section, locates := strings.CutSuffix(key, last)
			if !locates || !strings.HasPrefix(section+".", m.Section+".") {
				continue
			}
			name := strings.Replace(section, ".named.", ".", 1)
			if m.Backend == devstack.SQL && len(s.services) > 1 {
				name += " of " + s.app.Name
			}
			rows += fmt.Sprintf("  %-6s %s\n", name, look(m.Backend, section, settings, box.Names))
		}
	}
	return rows
}

// describeServers lists the servers of some services' builds, each once.
func (s *session) describeServers(builds map[*service]*app.Sandbox) {
	var rows, advice []string
	for svc, box := range builds {
		svc.servers = svc.describe(box)
		rows, advice = slices.AppendSeq(rows, strings.Lines(svc.servers)), append(advice, box.Advice())
	}
	if rows == nil {
		return
	}
	data := "their data is gone when this command ends"
	if s.Keep {
		data = "their data is kept in " + filepath.Join(s.Dirs[0], keepDir)
	}
	slices.Sort(rows)
	slices.Sort(advice)
	fmt.Fprintf(s.log, "Embedded servers, for development only; %s:\n%s%s", data, strings.Join(slices.Compact(rows), ""), strings.Join(slices.Compact(advice), ""))
}

// look leaves out a server from the environment, whose location may hold a password.
func look(b devstack.Backend, section string, settings, names map[string]string) string {
	at := settings[section+strings.TrimPrefix(b.Setting(), string(b))]
	switch {
	case os.Getenv(b.Variable()) != "":
		return "not embedded: the server in " + b.Variable()
	case b == devstack.Kafka && section == string(b):
		return "scaffold topic list|follow TOPIC|send TOPIC VALUE, or any client at " + at
	case b == devstack.Kafka:
		return "scaffold topic list --brokers " + at
	case b == devstack.Redis:
		return "redis-cli -u redis://" + at
	case b == devstack.Nacos:
		return "curl " + quote("http://"+at+"/nacos/v1/ns/instance/list?serviceName="+url.QueryEscape(names[section]))
	case b != devstack.SQL:
		return at
	case settings[section+".driver"] == "postgres":
		return "psql " + quote(at)
	case settings[section+".driver"] == "mysql":
		dsn, _ := mysql.ParseDSN(at) // devstack has written it
		host, port, _ := net.SplitHostPort(dsn.Addr)
		return fmt.Sprintf("mariadb -h %s -P %s -u %s -p%s %s", host, port, dsn.User, dsn.Passwd, dsn.DBName)
	}
	file, _, _ := strings.Cut(at, "?")
	return "sqlite3 " + quote(file)
}

// printVariables writes them as a shell or an IDE's .env file takes them, and waits for ctx.
func (s *session) printVariables(ctx context.Context) {
	var text strings.Builder
	for _, svc := range s.services {
		settings := maps.Clone(noWait)
		for key, f := range svc.fronts { // the ports are left to the service
			settings[key] = f.Addr()
			f.Close()
		}
		fmt.Fprintf(&text, "\n# Run %s in %s, built with -tags=%s, under these:\n", svc.app.Name, strconv.Quote(svc.app.Dir), app.DevTag)
		all := svc.first.With(settings)
		for _, key := range slices.Sorted(maps.Keys(all)) {
			fmt.Fprintf(&text, "%s=%s\n", config.Variable(key), quote(all[key]))
		}
	}
	fmt.Fprintln(s.out, text.String())
	fmt.Fprintln(s.log, "The servers are running. Ctrl-C stops them.")
	<-ctx.Done()
}
