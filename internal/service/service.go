// Package service inspects, builds and starts a user's service.
package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/gotool"
	"github.com/lastcall/lastcall/internal/library"
	"github.com/lastcall/lastcall/modules/devstack"
)

// DevTag selects what only a development build links, such as SQLite.
const DevTag = "lastcall_dev"

// A Service is a main package that uses Lastcall.
type Service struct {
	Dir    string // absolute; it runs here, beside its lastcall.yaml
	Module string // its module's path

	tool    gotool.Tool
	imports map[string]bool // by packages outside the library
}

// listed is the part of "go list" that Inspect needs.
type listed struct {
	ImportPath, Name string
	Imports          []string
	DepOnly          bool
	Module           struct{ Path string }
}

// Inspect finds out what the main package in dir uses, from its imports, so the
// answer holds for any app however it has been edited. note is told of downloads.
func Inspect(ctx context.Context, dir string, note func(string)) (*Service, error) {
	tool, _, err := gotool.In(ctx, dir)
	if err != nil {
		return nil, err
	}
	abs := tool.Dir
	s := &Service{Dir: abs, tool: tool, imports: map[string]bool{}}
	s.tool.Note = note
	out, err := s.tool.Run(ctx, "list", "-e", "-deps", "-tags="+DevTag, "-json=ImportPath,Name,Imports,DepOnly,Module", ".")
	if err != nil {
		return nil, err
	}
	for list := json.NewDecoder(bytes.NewReader(out)); ; {
		var pkg listed
		if err := list.Decode(&pkg); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		if !pkg.DepOnly {
			if pkg.Name != "main" {
				return nil, fmt.Errorf("%s holds no main package; give the directory that does", abs)
			}
			s.Module = pkg.Module.Path
		}
		if pkg.Module.Path != library.Module {
			for _, path := range pkg.Imports {
				s.imports[path] = true
			}
		}
	}
	if !s.Imports(library.Module + "/lifecycle") {
		return nil, fmt.Errorf("the program in %s does not use Lastcall: it does not import %s/lifecycle", abs, library.Module)
	}
	return s, nil
}

// Imports reports whether the service's own code imports the package.
func (s *Service) Imports(path string) bool { return s.imports[path] }

// Uses reports whether the service imports the named package under modules.
func (s *Service) Uses(module string) bool { return s.Imports(library.Module + "/modules/" + module) }

// Backends returns the servers that the service needs.
func (s *Service) Backends() []devstack.Backend {
	var backends []devstack.Backend
	for module, backend := range map[string]devstack.Backend{
		"kafka": devstack.Kafka, "nacos": devstack.Nacos, "redis": devstack.Redis, "sqldb": devstack.SQL, "zookeeper": devstack.ZooKeeper,
	} {
		if s.Uses(module) {
			backends = append(backends, backend)
		}
	}
	slices.Sort(backends)
	return backends
}

// Build writes a development build into outDir, and returns the binary's path.
func (s *Service) Build(ctx context.Context, outDir string, note func(string)) (string, error) {
	binary := filepath.Join(outDir, filepath.Base(s.Dir))
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	tool := s.tool
	tool.Note = note
	// Stamping the binary would fail in a repository that git refuses to read.
	_, err := tool.Run(ctx, "build", "-v", "-buildvcs=false", "-tags="+DevTag, "-o", binary, ".")
	return binary, err
}

// Command returns a command that runs a program in the service's directory, with
// settings that override the file's and the environment's.
func (s *Service) Command(program string, settings map[string]string) *exec.Cmd {
	cmd := exec.Command(program)
	cmd.Dir = s.Dir
	Configure(cmd, settings)
	return cmd
}

// Configure adds settings to the environment of cmd.
func Configure(cmd *exec.Cmd, settings map[string]string) {
	cmd.Env = cmd.Environ()
	for key, value := range settings {
		name := "LASTCALL_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))
		// A secret that is given both directly and as a file is an error.
		cmd.Env = slices.DeleteFunc(cmd.Env, func(v string) bool { return strings.HasPrefix(v, name+"_FILE=") })
		cmd.Env = append(cmd.Env, name+"="+value)
	}
}
