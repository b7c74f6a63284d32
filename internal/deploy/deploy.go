// Package deploy reads a service's deployment files as their own tools do: manifests,
// kustomize overlays, compose files and Dockerfiles. It says where the service runs, and how.
package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/deploy/entry"
)

// A Service says what to look for, and where.
type Service struct {
	Profile string // for the targets that name none
	Dir     string // absolute; "" if there are only Manifests
	// Names are what it may be called, the most telling first.
	Names []string
	// Main is the directory of its main package within its module, or "" if that is not known.
	Main string
	// Args are those that make the program run it, such as a subcommand.
	Args []string
	// Manifests take the place of the manifests, overlays and compose files in Dir.
	Manifests []File
}

// A File is a file's text, and its name for a place.
type File struct {
	Name string
	Data []byte
}

// A Deployment is what the files say. Its places are FILE or FILE:LINE, from the service's Dir.
type Deployment struct {
	Targets []Target
	Images  []*Image // that hold the service, or may
	// Builders are Images, and those that build the module's other programs.
	Builders []*Image
	Notes    []Note
}

// A Note is something that could not be checked.
type Note struct{ Place, Text, Fix string }

// A Platform is what stops the container.
type Platform int

// With Docker, an image is judged by itself, and has no grace period.
const (
	Docker Platform = iota
	Kubernetes
	Compose
)

// A Target is one container that runs the service.
type Target struct {
	Platform Platform
	Name     string // of the workload or the compose service
	Place    string
	Overlay  string // the kustomization that gave it, if any
	// Unsure says that it may run something else, or only for development.
	Unsure bool

	// Grace is the time until the kill, of which PreStop passes before the signal.
	// GracePlace is "" if that is not known.
	Grace, PreStop time.Duration
	GracePlace     string

	Env map[string]Variable
	// Opaque says that further variables, or a settings file, come from where they cannot be seen.
	Opaque bool
	// Settings is the settings file that it is given, if that is not the service's lastcall.yaml.
	Settings *File
	// Profiles are the files that it has for its profiles. It is nil if it names none.
	Profiles map[string]*File

	Signal, SignalPlace string // "" for SIGTERM
	Entry               entry.Verdict
	EntryPlace          string
}

// A Variable is one of a container's environment.
type Variable struct {
	Value, Place string
	Unknown      bool // as from a Secret
}

type reader struct {
	Service
	Deployment
	tree tree
	used map[*Image]bool
}

// Read reads the files in and below the service's directory. It reaches no network.
func Read(ctx context.Context, s Service) Deployment {
	r := &reader{Service: s, used: map[*Image]bool{}}
	if s.Dir != "" {
		r.walk()
	}
	r.readImages()
	if s.Manifests != nil {
		r.judgeManifests(s.Manifests, nil)
	} else {
		r.readKubernetes()
		r.readCompose(ctx)
	}
	for _, im := range r.Images {
		if !r.used[im] {
			t := Target{Place: im.File, Unsure: im.Unsure}
			r.run(&t, im, container{})
			r.Targets = append(r.Targets, t)
		}
	}
	return r.Deployment
}

func (r *reader) note(place, fix, format string, args ...any) {
	n := Note{place, strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "), fix}
	if !slices.Contains(r.Notes, n) {
		r.Notes = append(r.Notes, n)
	}
}

// A container is what a platform lays over an image. A nil list keeps the image's.
type container struct {
	stage            string
	entrypoint, args []string
	place            string           // of those
	mounts           map[string]*File // by path; nil for a file that cannot be seen
}

// run completes a target from its image, which is nil if that is not known.
func (r *reader) run(t *Target, im *Image, c container) {
	s := im.stageFor(c.stage)
	env := maps.Clone(s.env)
	if env == nil {
		env = map[string]Variable{}
	}
	maps.Copy(env, t.Env)
	t.Env = env
	if t.Signal == "" {
		t.Signal, t.SignalPlace = s.signal, s.signalPlace
	}
	entrypoint, args := s.entrypoint, s.cmd
	if c.entrypoint != nil {
		entrypoint, args = command{c.entrypoint, c.place}, command{}
	}
	if c.args != nil {
		args = command{c.args, c.place}
	}
	if t.EntryPlace = entrypoint.place; len(entrypoint.words) == 0 {
		t.EntryPlace = args.place
	}
	values := map[string]string{}
	for name, v := range env {
		values[name] = v.Value
	}
	t.Entry = entry.Image{
		Env: values, Busybox: s.busybox(),
		IsService: func(program string) bool { return r.isProgram(im, program) },
		Script:    func(path string) (string, bool) { return r.script(s, c.mounts, path) },
	}.Follow(slices.Concat(entrypoint.words, args.words))
	r.findSettings(t, s, c.mounts)
}

func at(file string, line int) string { return fmt.Sprintf("%s:%d", file, line) }
