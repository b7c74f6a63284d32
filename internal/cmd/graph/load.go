package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/callerkind"
	"github.com/lastcall/lastcall/internal/deploy"
	"github.com/lastcall/lastcall/internal/generate"
	"github.com/lastcall/lastcall/internal/plan"
	"github.com/lastcall/lastcall/internal/plan/check"
	"github.com/lastcall/lastcall/internal/source/change"
	"github.com/lastcall/lastcall/internal/source/settings"
)

// A session is one run of the command.
type session struct {
	Options
	out       io.Writer
	home      string // absolute; "" for a plan that has none
	service   check.Service
	remarks   []check.Remark // from the app's source
	inspector *app.Inspector
}

func (s *session) close() {
	if s.inspector != nil {
		s.inspector.Close()
	}
}

// load gets the plan, and what it is held against.
func (s *session) load(ctx context.Context) (err error) {
	var found *app.App
	wanted := deploy.Service{Args: s.App.Args, Profile: s.App.Profile}
	if info, statErr := os.Stat(s.Path); statErr == nil && !info.IsDir() {
		if s.Update {
			return errors.New("--update takes the service's directory, not a plan")
		}
		s.service.Name = "the service"
		if s.service.Order, err = plan.Read(s.Path); err == nil && filepath.Base(s.Path) == plan.File {
			s.home, err = filepath.Abs(filepath.Dir(s.Path))
			wanted.Names = deploy.Names("", s.home)
		}
	} else if found, err = app.Find(ctx, s.Path); err == nil {
		s.service.Name, s.home = found.Name, found.Home
		wanted.Names, wanted.Main = deploy.Names(found.Name, found.Root), found.Main()
	}
	if err != nil {
		return err
	}
	record, err := s.readHome()
	if err != nil {
		return err
	}
	s.service.Name, s.service.Callers = cmp.Or(record.Name, s.service.Name), callerkind.Named(cmp.Or(s.Callers, record.Callers))
	if name := cmp.Or(s.Name, record.Name); name != "" {
		wanted.Names = slices.Insert(wanted.Names, 0, name)
	}
	if wanted.Manifests, err = s.readManifests(); err != nil {
		return err
	}
	wanted.Dir = s.home
	s.service.Deployment = deploy.Read(ctx, wanted)
	if found == nil {
		return nil
	}
	return s.inspect(ctx, found)
}

func (s *session) readHome() (record generate.Record, err error) {
	if s.home == "" {
		return record, nil
	}
	data, _ := os.ReadFile(filepath.Join(s.home, settings.File)) // the app reports one that cannot be read
	s.service.Settings = change.Plain(data)
	if record, err = generate.ReadRecord(s.home); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return record, err
}

func (s *session) readManifests() (files []deploy.File, _ error) {
	for _, name := range s.Manifests {
		in, shown := s.In, "standard input"
		if name != "-" {
			f, err := os.Open(name)
			if err != nil {
				return nil, fmt.Errorf("--manifests: %w", err)
			}
			defer f.Close()
			in, shown = f, s.fromHome(name)
		}
		data, err := io.ReadAll(io.LimitReader(in, deploy.MaxFileSize+1))
		if err == nil && len(data) > deploy.MaxFileSize {
			err = errors.New("it is over the limit of 32 MiB")
		}
		// The command that was to render it may have failed, which must not pass for a check.
		files = append(files, deploy.File{Name: shown, Data: data})
		if err := cmp.Or(err, deploy.CheckManifests(files[len(files)-1])); err != nil {
			return nil, fmt.Errorf("--manifests: %s: %w", shown, err)
		}
	}
	return files, nil
}

// fromHome takes a path from the working directory.
func (s *session) fromHome(path string) string {
	abs, _ := filepath.Abs(path) // Rel refuses a failure
	if rel, err := filepath.Rel(s.home, abs); err == nil {
		return filepath.ToSlash(rel)
	}
	return path
}

func (s *session) inspect(ctx context.Context, found *app.App) (err error) {
	if s.inspector, err = found.Inspect(ctx, s.App); err != nil {
		return err
	}
	if err := s.readSource(ctx, found); err != nil {
		return err
	}
	var deployed []string
	for _, t := range slices.Backward(s.service.Deployment.Targets) { // of two values, the first target's comes last and holds
		deployed = append(deployed, variables(t)...)
	}
	s.service.Inspection, err = s.inspector.Plan(ctx, deployed)
	s.service.Replan = func(t deploy.Target) (plan.Inspection, *check.Refusal) {
		text := s.settingsOf(t)
		in, err := s.inspector.PlanWith(ctx, variables(t), text)
		failure, ran := errors.AsType[*app.Failure](err)
		if ran && !failure.InSettings { // the app's own variables may name files and servers that are not here
			ours := slices.DeleteFunc(variables(t), func(v string) bool { return !strings.HasPrefix(v, config.Variable("")) })
			if again, err := s.inspector.PlanWith(ctx, ours, text); err == nil {
				in, failure = again, nil
			}
		} else if !ran && err != nil {
			failure = &app.Failure{Cause: err.Error()}
		}
		if failure != nil {
			return in, &check.Refusal{Cause: failure.Cause, InSettings: failure.InSettings}
		}
		in.Attempts, in.FromShell = s.service.Attempts, s.service.FromShell // the addresses are all that would differ
		return in, nil
	}
	return err
}

// settingsOf returns nil for a target that reads the service's own base file, and no other.
func (s *session) settingsOf(t deploy.Target) map[string][]byte {
	if t.Settings == nil && t.Profiles == nil {
		return nil
	}
	files := map[string][]byte{"": []byte(s.service.Settings)}
	if t.Settings != nil {
		files[""] = t.Settings.Data
	}
	for profile, file := range t.Profiles {
		files[profile] = file.Data
	}
	return files
}

// variables gives one of ours whose value cannot be seen as empty, so that its name is still checked.
// One of the app's own gets a word, since many apps refuse to go on without.
func variables(t deploy.Target) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		v := t.Env[name]
		if v.Unknown {
			v.Value = "unknown"
			if strings.HasPrefix(name, config.Variable("")) {
				v.Value = ""
			}
		}
		env = append(env, name+"="+v.Value)
	}
	return env
}
