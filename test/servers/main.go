//go:build linux

// Servers runs a command, usually the tests, beside real servers.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/test/servers/realserver"
)

const usage = `Usage:
  go run ./test/servers install [-only LIST]
  go run ./test/servers run [-only LIST] [-sql postgres|mariadb] -- COMMAND...

install fetches the servers that are missing. run does that too, starts them on
loopback, runs COMMAND with DEVSTACK_* and REAL_SERVERS set, and stops them.
A DEVSTACK_* variable that is already set replaces its server. Tests that start
a server of their own are skipped for one that is replaced or left out.
spring and dubbo are no servers: they are the jars of Java peers, which tests run.

  -only LIST  some of kafka,nacos,postgres,mariadb,redis,zookeeper,spring,dubbo (default all)
  -sql NAME   the server behind DEVSTACK_SQL_DSN (default postgres, or the one in -only)

Example:
  go run ./test/servers run -- go test ./...
`

// request is the command line.
type request struct {
	install []realserver.Kind
	start   []realserver.Kind
	command []string // empty for install
}

func main() {
	req, err := parse(os.Args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return
	case err != nil:
		fmt.Fprintf(os.Stderr, "servers: %v\n\n%s", err, usage)
		os.Exit(2)
	}
	status, err := req.execute()
	if err != nil {
		fmt.Fprintln(os.Stderr, "servers:", err)
		status = max(status, 1)
	}
	os.Exit(status)
}

func parse(args []string) (req request, err error) {
	var verb string
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		verb, args = args[0], args[1:]
	}
	flags := flag.NewFlagSet(verb, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	only, sql := flags.String("only", "", ""), flags.String("sql", "", "")
	if err := flags.Parse(args); err != nil {
		return req, err
	}
	if req.install, err = parseKinds(*only); err != nil {
		return req, err
	}
	req.command = flags.Args()
	switch {
	case verb == "install" && len(req.command) == 0:
		return req, nil
	case verb != "run" || len(req.command) == 0:
		return req, errors.New("give either install, or run and a command")
	}

	idle := realserver.MariaDB // Only one SQL server is started; tests may start the other.
	switch chosen := realserver.Kind(*sql); {
	case chosen != "" && chosen != realserver.Postgres && chosen != realserver.MariaDB:
		return req, fmt.Errorf("-sql is %q; it must be postgres or mariadb", chosen)
	case chosen != "" && !slices.Contains(req.install, chosen):
		return req, fmt.Errorf("-sql is %s, which -only leaves out", chosen)
	case chosen == realserver.MariaDB || !slices.Contains(req.install, realserver.Postgres):
		idle = realserver.Postgres
	}
	req.install = slices.DeleteFunc(req.install, func(k realserver.Kind) bool { return os.Getenv(k.Variable()) != "" })
	req.start = slices.DeleteFunc(slices.Clone(req.install), func(k realserver.Kind) bool {
		return k == idle || slices.Contains(realserver.Callers(), k)
	})
	return req, nil
}

func parseKinds(list string) ([]realserver.Kind, error) {
	all := slices.Concat(realserver.Kinds(), realserver.Callers())
	if list == "" {
		return all, nil
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(all, realserver.Kind(name)) {
			return nil, fmt.Errorf("-only names %q; choose from %v", name, all)
		}
	}
	return slices.DeleteFunc(all, func(k realserver.Kind) bool { return !slices.Contains(names, string(k)) }), nil
}
