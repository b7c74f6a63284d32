package realserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A recipe says where one kind of server or caller comes from, and how to set a server up.
type recipe struct {
	// programs must be on the machine; Debian's packages provide them.
	programs, packages []string
	// cached, if set, is a directory of the cache that fetch fills.
	cached  string
	fetch   func(ctx context.Context, out io.Writer, dir string) error
	prepare func(context.Context, *Server) (launch, error) // nil for a caller
}

func recipeFor(kind Kind) (recipe, error) {
	switch kind {
	case Kafka:
		return recipe{[]string{"java"}, []string{"default-jre-headless"}, kafkaDir, fetchKafka, prepareKafka}, nil
	case Nacos:
		return recipe{cached: nacosDir, fetch: fetchNacos, prepare: prepareNacos}, nil
	case Postgres:
		return recipe{programs: []string{"initdb", "postgres"}, packages: []string{"postgresql"}, prepare: preparePostgres}, nil
	case MariaDB:
		// The -core packages set up no system service.
		return recipe{
			programs: []string{"mariadbd", "mariadb-install-db", "my_print_defaults"},
			packages: []string{"mariadb-server-core", "mariadb-client-core"},
			prepare:  prepareMariaDB,
		}, nil
	case Redis:
		return recipe{programs: []string{redisProgram()}, packages: []string{"redis-tools"}, prepare: prepareRedis}, nil
	case ZooKeeper:
		return recipe{[]string{"java", zooKeeperScript}, []string{"zookeeper"}, curatorDir, fetchCurator, prepareZooKeeper}, nil
	case Spring:
		return recipe{programs: []string{"java", "javac"}, packages: []string{"default-jdk-headless"}, cached: springDir, fetch: fetchSpring}, nil
	case Dubbo: // Its tests run in a network namespace of their own.
		return recipe{programs: []string{"java", "javac", "jar", "ip", "unshare"}, packages: []string{"default-jdk-headless", "iproute2", "util-linux"}, cached: dubboDir, fetch: fetchDubbo}, nil
	}
	return recipe{}, fmt.Errorf("there is no server %q; choose from %v", kind, Kinds())
}

func (r recipe) installed() error {
	if err := missing(r.programs); err != nil || r.cached == "" {
		return err
	}
	_, err := os.Stat(cache(r.cached))
	return err
}

func notInstalled(kind Kind, cause error) error {
	return fmt.Errorf("%s is not installed: %w; run: go run ./test/servers install", kind, cause)
}

// Install installs those of the servers and callers that are missing, and tells out what it does.
func Install(ctx context.Context, out io.Writer, kinds ...Kind) error {
	for _, kind := range kinds {
		r, err := recipeFor(kind)
		if err != nil {
			return err
		}
		if r.installed() == nil {
			continue
		}
		fmt.Fprintf(out, "installing %s\n", kind)
		if err := r.install(ctx, out); err != nil {
			return fmt.Errorf("install %s: %w", kind, err)
		}
	}
	return nil
}

func (r recipe) install(ctx context.Context, out io.Writer) error {
	if err := need(ctx, out, r.programs, r.packages...); err != nil || r.installed() == nil {
		return err
	}
	guard, err := takeTurn(ctx, "lock")
	if err != nil {
		return err
	}
	defer guard.Close()
	if r.installed() == nil { // Another process has fetched it meanwhile.
		return nil
	}
	// The directory gets its name only once it is whole.
	partial := cache(r.cached + ".partial")
	defer os.RemoveAll(partial)
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o755)); err != nil {
		return err
	}
	if err := r.fetch(ctx, out, partial); err != nil {
		return err
	}
	return os.Rename(partial, cache(r.cached))
}

// takeTurn waits for the named lock in the cache, which is held until it is closed.
func takeTurn(ctx context.Context, name string) (io.Closer, error) {
	if _, err := os.UserCacheDir(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cache(""), 0o755); err != nil {
		return nil, err
	}
	guard, err := os.Create(cache(name))
	if err != nil {
		return nil, err
	}
	if err := lock(ctx, guard); err != nil {
		return nil, errors.Join(err, guard.Close())
	}
	return guard, nil
}

// need installs Debian's packages if one of the programs is missing.
func need(ctx context.Context, out io.Writer, programs []string, packages ...string) error {
	err := missing(programs)
	if err == nil {
		return nil
	}
	install := append([]string{"apt-get", "install", "-y", "-q", "--no-install-recommends"}, packages...)
	if os.Geteuid() != 0 || program("apt-get") == "" {
		return fmt.Errorf("%w; put it on PATH, or on Debian or Ubuntu run: sudo %s", err, strings.Join(install, " "))
	}
	guard, err := takeTurn(ctx, "apt.lock")
	if err != nil {
		return err
	}
	defer guard.Close()
	// A new machine has no package lists, and may still be installing its own updates.
	if err := run(ctx, out, "apt-get", "update", "-q"); err != nil {
		return err
	}
	if err := run(ctx, out, append(install, "-o", "DPkg::Lock::Timeout=600")...); err != nil {
		return err
	}
	return missing(programs)
}

func run(ctx context.Context, out io.Writer, args ...string) error {
	fmt.Fprintln(out, "+", strings.Join(args, " "))
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive"), out, out
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = time.Minute
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	return nil
}

func missing(programs []string) error {
	for _, name := range programs {
		if program(name) == "" {
			return fmt.Errorf("found no program %s", name)
		}
	}
	return nil
}

// program returns the path of a program, or "". It also looks where Debian
// keeps servers, off an ordinary user's PATH.
func program(name string) string {
	postgres, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name) // The pattern is well formed.
	slices.Reverse(postgres)
	for _, candidate := range append([]string{name, "/usr/sbin/" + name}, postgres...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

func cache(name string) string {
	dir, _ := os.UserCacheDir() // Without one, nothing is found and install says why.
	return filepath.Join(dir, "lastcall-servers", name)
}
