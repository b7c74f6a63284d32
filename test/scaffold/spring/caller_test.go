//go:build unix

package spring_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/test/scaffold/internal/shell"
	"github.com/lastcall/lastcall/test/servers/realserver"
)

// compileCaller returns the class path of the Java in testdata, or skips the test.
func compileCaller(t *testing.T) string {
	t.Helper()
	jars, classes := realserver.ClassPath(t, realserver.Spring), t.TempDir()
	shell.Succeed(t, shell.Command("testdata", "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", classes, "Caller.java", "Recipe.java"))
	return classes + string(os.PathListSeparator) + jars
}

// A load is what a caller sends.
type load struct {
	service  string
	interval time.Duration
	maxCalls int
}

// A caller is the running Spring application.
type caller struct {
	*shell.Session
	stdin io.Closer
	began time.Time
	calls []call // those that have ended, as far as the output is parsed
	read  int    // how much of the output is parsed
}

// A call is one POST, as the caller saw it.
type call struct {
	began   time.Time
	replica string // the address that the balancer chose, or "none"
	outcome string // the status, or the exception
}

func (c call) accepted() bool { return c.outcome == "202" }

// spring returns the command for an application that stays on loopback.
func spring(t *testing.T, classPath, main string, properties ...string) *exec.Cmd {
	dir := t.TempDir()
	host, err := os.Hostname()
	shell.Must(t, err)
	// Spring and Nacos look up the machine's name and addresses. This file answers in place of DNS.
	shell.Write(t, dir, "hosts", "127.0.0.1 localhost "+host+"\n")
	args := slices.Concat(realserver.Java(dir, classPath), []string{
		"-Djdk.net.hosts.file=" + filepath.Join(dir, "hosts"),
		"-Duser.home=" + dir, // Nacos keeps its logs and caches there.
		"-Dcom.alibaba.nacos.client.local.ip=127.0.0.1",
		main,
		"--spring.cloud.nacos.discovery.ip=127.0.0.1",
	}, properties)
	return shell.Command(dir, args[0], args[1:]...)
}

// startCaller returns once the calls begin. The properties say how to find the service.
func startCaller(t *testing.T, classPath string, l load, properties ...string) *caller {
	t.Helper()
	cmd := spring(t, classPath, "caller.Caller", append([]string{
		"--spring.application.name=caller",
		"--spring.main.web-application-type=none",
		"--spring.cloud.nacos.discovery.register-enabled=false",
		"--caller.service=" + l.service,
		fmt.Sprint("--caller.interval-ms=", l.interval.Milliseconds()),
		fmt.Sprint("--caller.max-calls=", l.maxCalls),
	}, properties...)...)
	stdin, err := cmd.StdinPipe()
	shell.Must(t, err)
	c := &caller{Session: shell.Start(t, cmd), stdin: stdin}
	c.Expect(`(?m)^calling$`)
	c.began = time.Now()
	return c
}

var callLine = regexp.MustCompile(`(?m)^call (\d+) (\S+) (.*)$`)

// ended returns the calls that have ended so far.
func (c *caller) ended() []call {
	unread := c.Output()[c.read:]
	lines := unread[:strings.LastIndexByte(unread, '\n')+1]
	c.read += len(lines)
	for _, match := range callLine.FindAllStringSubmatch(lines, -1) {
		ms, err := strconv.ParseInt(match[1], 10, 64)
		shell.Must(c.T, err)
		c.calls = append(c.calls, call{time.UnixMilli(ms), match[2], match[3]})
	}
	return c.calls
}

// await waits for such a call to end, and returns the first.
func (c *caller) await(what string, wanted func(call) bool) call {
	c.T.Helper()
	shell.Eventually(c.T, what, func() bool { return slices.ContainsFunc(c.ended(), wanted) })
	return c.calls[slices.IndexFunc(c.calls, wanted)]
}

// finish ends the load, and returns every call that was sent.
func (c *caller) finish() []call {
	c.T.Helper()
	shell.Must(c.T, c.stdin.Close())
	c.Exit(0)
	if sent := c.Expect(`(?m)^sent (\d+)$`); sent != strconv.Itoa(len(c.ended())) {
		c.T.Errorf("%s calls were sent, and %d ended", sent, len(c.calls))
	}
	return c.calls
}

// failures sums up the calls that have failed so far, with a line for each replica and outcome.
func (c *caller) failures() (total int, summary string) {
	times := map[string][]time.Duration{}
	for _, one := range c.ended() {
		if !one.accepted() {
			total++
			kind := one.replica + ": " + one.outcome
			times[kind] = append(times[kind], c.elapsed(one.began))
		}
	}
	var lines []string
	for kind, at := range times {
		lines = append(lines, fmt.Sprintf("%d from %v to %v at %s", len(at), slices.Min(at), slices.Max(at), kind))
	}
	slices.Sort(lines)
	return total, strings.Join(lines, "\n")
}

// elapsed is the time from the start of the calls to at, rounded for a log.
func (c *caller) elapsed(at time.Time) time.Duration {
	return at.Sub(c.began).Round(100 * time.Millisecond)
}
