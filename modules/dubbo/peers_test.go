//go:build unix

package dubbo_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/modules/internal/apptest"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

// A world is one registry, and the processes around it.
type world struct {
	t              *testing.T
	registry, addr string
	version        string // keeps it apart from the others in a registry that they share
	classPath      string
}

// newWorld takes Alibaba's Nacos from DEVSTACK_NACOS, if the tests were started in a network namespace that has it.
func newWorld(t *testing.T, registry string) *world {
	w := &world{t: t, registry: registry, version: fmt.Sprint("1.", time.Now().UnixNano()), classPath: realserver.ClassPath(t, realserver.Dubbo)}
	t.Parallel()
	if w.addr = os.Getenv(realserver.Kind(registry).Variable()); w.addr == "" {
		w.addr = realserver.ForTest(t, realserver.Kind(registry), realserver.Options{}).Addr()
	}
	classes := t.TempDir()
	if out, err := exec.Command("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", w.classPath, "-d", classes, "testdata/Peer.java").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	w.classPath += string(os.PathListSeparator) + classes
	return w
}

type peer struct {
	t     *testing.T
	cmd   *exec.Cmd
	stdin io.Closer

	mu  sync.Mutex
	out bytes.Buffer
}

func (p *peer) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(data)
}

// lines returns the rest of each line that begins with a word.
func (p *peer) lines(word string) (rests []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range regexp.MustCompile(`(?m)^`+word+` ?(.*)\n`).FindAllStringSubmatch(p.out.String(), -1) {
		rests = append(rests, m[1])
	}
	return rests
}

func (w *world) start(cmd *exec.Cmd, ready string) *peer {
	p := &peer{t: w.t, cmd: cmd}
	cmd.Stdout, cmd.Stderr, p.stdin = p, p, must(cmd.StdinPipe())
	apptest.Check(w.t, cmd.Start())
	w.t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
		if w.t.Failed() {
			out := regexp.MustCompile(`(?m)^(\tat |answer |ran ).*\n`).ReplaceAll(p.out.Bytes(), nil)
			w.t.Logf("the output of a peer ends:\n%s", out[max(len(out)-4000, 0):])
		}
	})
	apptest.Eventually(w.t, "a peer's start", func() bool { return p.lines(ready) != nil || p.lines(`Exception in thread "main"`) != nil })
	if p.lines(ready) == nil {
		w.t.Fatal("a peer has failed to start")
	}
	return p
}

func (p *peer) stop() error {
	apptest.Check(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	return p.cmd.Wait()
}

// replica is one of ours, with the stop that "scaffold new" gives it.
func (w *world) replica(name string, env ...string) *peer {
	cmd := exec.Command(os.Args[0])
	section := "LASTCALL_" + strings.ToUpper(w.registry)
	cmd.Env = append([]string{"TEST_REPLICA=" + name, "TEST_REGISTRY=" + w.registry, section + "_ADDRS=" + w.addr, section + "_SERVICE=stock" + w.version, "LASTCALL_DUBBO_VERSION=" + w.version,
		"LASTCALL_HTTP_ADDR=127.0.0.1:0", "LASTCALL_GRPC_ADDR=127.0.0.1:0", "LASTCALL_SHUTDOWN_WAIT_MAX=38s", "LASTCALL_SHUTDOWN_TIMEOUT=65s"}, env...)
	return w.start(cmd, ".* INFO started")
}

func (w *world) java(role, ready string, properties ...string) *peer {
	dir := w.t.TempDir()
	apptest.Check(w.t, os.WriteFile(filepath.Join(dir, "hosts"), []byte("127.0.0.1 localhost "+must(os.Hostname())+"\n"), 0o600))
	args := slices.Concat(realserver.Java(dir, w.classPath), []string{
		"-Djdk.net.hosts.file=" + filepath.Join(dir, "hosts"), "-Duser.home=" + dir, "-Dcom.alibaba.nacos.client.local.ip=127.0.0.1",
		"-Dpeer.registry=" + w.registry + "://" + w.addr, "-Dpeer.application=java-" + role + w.version, "-Dpeer.version=" + w.version,
	}, properties, []string{"peer.Peer", role})
	return w.start(exec.Command(args[0], args[1:]...), ready)
}

func freePort() int {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}

func (w *world) javaProvider(name string, properties ...string) *peer {
	return w.java("provider", "providing", append(properties, "-Dpeer.name="+name, fmt.Sprint("-Dpeer.port=", freePort()))...)
}

func (w *world) javaConsumer(interval time.Duration) *peer {
	return w.java("consumer", "calling", fmt.Sprint("-Dpeer.intervalMs=", interval.Milliseconds()))
}

// finish ends a consumer, and returns who has answered its calls. It fails the test if one has failed.
func (p *peer) finish() map[string]int {
	apptest.Check(p.t, p.stdin.Close())
	apptest.Check(p.t, p.cmd.Wait())
	if failures := p.lines("failure"); failures != nil {
		p.t.Errorf("%d of %d calls failed:\n%.3000s", len(failures), len(failures)+len(p.lines("answer")), strings.Join(failures, "\n"))
	}
	answers := map[string]int{}
	for _, name := range p.lines("answer") {
		answers[name]++
	}
	return answers
}
