package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// goTool runs the go command in dir, and returns its output.
func (b *bench) goTool(dir string, args ...string) string {
	cmd := exec.CommandContext(b.ctx, "go", args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		check(fmt.Errorf("%s: %w\n%s", cmd, err, out))
	}
	return string(out)
}

// build compiles the main package in dir, once.
func (b *bench) build(dir string) string {
	binary := filepath.Join(b.dir, filepath.Base(dir))
	if _, err := os.Stat(binary); err != nil {
		b.goTool(dir, "build", "-o", binary, ".")
	}
	return binary
}

// A server is a process under measurement.
type server struct {
	*exec.Cmd
	addr   string
	client *http.Client
}

func freeAddr() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

func (b *bench) serve(subject string, env []string, args ...string) *server {
	addr := freeAddr()
	return launch(exec.CommandContext(b.ctx, b.build("subjects/"+subject), append(args, "-addr", addr)...), addr, env)
}

// launch returns once cmd listens on addr.
func launch(cmd *exec.Cmd, addr string, env []string) *server {
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), env...), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(cmd.Start())
	for limit := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		c, err := net.Dial("tcp", addr)
		if err == nil {
			c.Close()
			return &server{cmd, addr, &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 100}}}
		}
		if time.Now().After(limit) {
			check(fmt.Errorf("%s: %w", cmd, err))
		}
	}
}

// stop sends SIGTERM, and returns how long the process took to exit.
func (s *server) stop() (time.Duration, error) {
	began := time.Now()
	check(s.Process.Signal(syscall.SIGTERM))
	err := s.Wait()
	return time.Since(began), err
}

func (s *server) kill() {
	check(s.Process.Kill())
	_ = s.Wait() // it reports the kill
}

// post never retries: net/http does not repeat a POST that it has sent.
func (s *server) post(path, body string) ([]byte, error) {
	resp, err := s.client.Post("http://"+s.addr+path, "application/json", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, errors.New(resp.Status)
	}
	return io.ReadAll(resp.Body)
}

// load posts at a fixed rate for d, however slowly the server answers, and
// returns how many requests failed.
func (s *server) load(path, body string, perSecond int, d time.Duration) int64 {
	var failed atomic.Int64
	var requests sync.WaitGroup
	began := time.Now()
	for at := time.Duration(0); at < d; at += time.Second / time.Duration(perSecond) {
		time.Sleep(time.Until(began.Add(at)))
		requests.Go(func() {
			if _, err := s.post(path, body); err != nil {
				failed.Add(1)
			}
		})
	}
	requests.Wait()
	return failed.Load()
}
