package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// With these set, this program stands in for the go tool, and times the real one.
const goLogVariable, goToolVariable = "BENCH_GO_LOG", "BENCH_GO_TOOL"

func timeGoTool(logPath string) int {
	cmd := exec.Command(os.Getenv(goToolVariable), os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	began := time.Now()
	_ = cmd.Run() // its status is passed on
	log := must(os.OpenFile(logPath, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	defer log.Close()
	fmt.Fprintln(log, time.Since(began))
	return cmd.ProcessState.ExitCode()
}

func (b *bench) scaffoldNew() {
	scaffold, shims := b.build(checkout+"/cmd/scaffold"), must(os.MkdirTemp(b.dir, ""))
	check(os.Symlink(must(os.Executable()), filepath.Join(shims, "go")))
	var own, tool samples
	for range *rounds {
		dir := must(os.MkdirTemp(b.dir, ""))
		cmd := exec.CommandContext(b.ctx, scaffold, "new", filepath.Join(dir, "orders"))
		cmd.Env = append(os.Environ(), "PATH="+shims+":"+os.Getenv("PATH"),
			goLogVariable+"="+filepath.Join(dir, "log"), goToolVariable+"="+must(exec.LookPath("go")))
		began := time.Now()
		check(cmd.Run())
		total, inTool := time.Since(began), time.Duration(0)
		for _, line := range strings.Fields(string(must(os.ReadFile(filepath.Join(dir, "log"))))) {
			inTool += must(time.ParseDuration(line))
		}
		own.add((total - inTool).Seconds() * 1000)
		tool.add(inTool.Seconds() * 1000)
	}
	header("scaffold new, ms", "In the go tool, ms")
	row(own.format(0), tool.format(0))
}
