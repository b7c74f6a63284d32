package deploy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"
	"go.yaml.in/yaml/v3"
)

// composeGrace is Docker's own.
const composeGrace = 10 * time.Second

// readCompose loads each directory's default file with its override, and every other file over the default one.
func (r *reader) readCompose(ctx context.Context) {
	logrus.SetOutput(io.Discard) // compose warns there of each variable that is not set
	for _, name := range r.tree.composes {
		beside := func(names []string) (found []string) {
			for _, candidate := range names {
				if candidate = path.Join(path.Dir(name), candidate); slices.Contains(r.tree.composes, candidate) {
					return []string{candidate}
				}
			}
			return nil
		}
		base, override := beside(cli.DefaultFileNames), beside(cli.DefaultOverrideFileNames)
		switch {
		case slices.Contains(base, name):
			r.judgeProject(ctx, slices.Concat(base, override))
		case base != nil && slices.Contains(override, name):
		case slices.Contains(cli.DefaultFileNames, path.Base(name)):
			r.judgeProject(ctx, []string{name})
		default:
			r.judgeProject(ctx, append(base, name))
		}
	}
}

// loadProject takes variables from the .env file, and none from this process.
func (r *reader) loadProject(ctx context.Context, files []string) (*types.Project, error) {
	var paths []string
	for _, name := range files {
		paths = append(paths, r.path(name))
	}
	options, err := cli.NewProjectOptions(paths, cli.WithName("review"), cli.WithEnvFiles(), cli.WithDotEnv, cli.WithProfiles([]string{"*"}),
		cli.WithConsistency(false), cli.WithoutEnvironmentResolution, cli.WithoutLabelsResolution, cli.WithLoadOptions(func(o *loader.Options) {
			if o.Interpolate == nil { // the files are only being read
				return
			}
			o.Interpolate.Substitute = func(text string, lookUp template.Mapping) (string, error) {
				result, err := template.Substitute(text, lookUp)
				if _, required := errors.AsType[*template.MissingRequiredError](err); required { // whoever deploys gives it
					return "", nil
				}
				return result, err
			}
		}))
	if err != nil {
		return nil, err
	}
	return options.LoadProject(ctx)
}

func (r *reader) judgeProject(ctx context.Context, files []string) {
	last := files[len(files)-1]
	project, err := r.loadProject(ctx, files)
	if err != nil {
		r.note(last, `Mend what "docker compose config" says of it, if it is for this service.`,
			"It was not checked: %.300s.", strings.ReplaceAll(err.Error(), r.Dir+string(os.PathSeparator), ""))
		return
	}
	var all []candidate
	for _, name := range slices.Sorted(maps.Keys(project.Services)) {
		// A compose file mostly holds other people's servers, so an unlike name is no candidate.
		if c := r.composeService(project, name, files); c.likeness != unlike {
			all = append(all, c)
		}
	}
	r.choose(all)
}

func (r *reader) composeService(project *types.Project, name string, files []string) (c candidate) {
	s, over := project.Services[name], container{}
	c.pulled = repository(s.Image)
	switch {
	case s.Build != nil:
		file := s.Build.Dockerfile
		if !filepath.IsAbs(file) {
			file = filepath.Join(s.Build.Context, file)
		}
		c.pulled, over.stage = r.nameOf(file), s.Build.Target
		if i := slices.IndexFunc(r.Images, func(im *Image) bool { return im.File == c.pulled }); i >= 0 {
			c.image, c.likeness = r.Images[i], max(r.Images[i].likeness, generic, r.like(name))
			c.Unsure = c.image.Unsure && c.image.likeness < generic && r.like(name) < secondary
		} else if r.nameOf(s.Build.Context) == "." && !slices.Contains(r.tree.dockerfiles, c.pulled) { // it is elsewhere, or inline
			c.likeness = max(generic, r.like(name))
		}
	case s.Image != "" && !r.isForeign(s.Image):
		c.image, c.likeness = r.primary(), r.likeImage(s.Image)
		if own := r.like(name); own > generic {
			c.likeness = max(c.likeness, own)
		}
	}
	if c.likeness == unlike {
		return c
	}
	place := r.composePlaces(files, name)
	c.Platform, c.Name, c.Place = Compose, name, place()
	c.Grace, c.GracePlace = composeGrace, place("stop_grace_period")
	if s.StopGracePeriod != nil {
		c.Grace = time.Duration(*s.StopGracePeriod)
	}
	c.Signal, c.SignalPlace = s.StopSignal, place("stop_signal")
	c.Env = map[string]Variable{}
	alone := *project
	alone.Services = types.Services{name: s}
	if resolved, err := alone.WithServicesEnvironmentResolved(false); err == nil {
		s = resolved.Services[name]
	} else { // an env_file that is not committed
		c.Opaque = true
	}
	for variable, value := range s.Environment {
		text := *cmp.Or(value, new(string))
		c.Env[variable] = Variable{text, place("environment", variable), text == ""}
	}
	over.entrypoint, over.args, over.place, over.mounts = s.Entrypoint, s.Command, place("command"), map[string]*File{}
	if s.Entrypoint != nil {
		over.place = place("entrypoint")
	}
	for _, volume := range s.Volumes {
		if f := r.mounted(volume.Source); volume.Type == types.VolumeTypeBind && f != nil {
			over.mounts[volume.Target] = f
		}
	}
	for _, file := range s.Configs {
		over.mounts[cmp.Or(file.Target, "/"+file.Source)] = cmp.Or(r.mounted(project.Configs[file.Source].File), &File{place("configs"), []byte(project.Configs[file.Source].Content)})
	}
	r.run(&c.Target, c.image, over)
	return c
}

// mounted returns a file of the service's own, or nil.
func (r *reader) mounted(path string) *File {
	if !filepath.IsAbs(path) || !filepath.IsLocal(r.nameOf(path)) {
		return nil
	}
	return r.read(r.nameOf(path))
}

// composePlaces returns a function that finds a key of the service, in the last file that has it.
// Failing that, it gives the nearest key above.
func (r *reader) composePlaces(files []string, service string) func(keys ...string) string {
	docs := make([]yaml.Node, len(files))
	for i, name := range files {
		if f := r.read(name); f != nil {
			_ = yaml.Unmarshal(f.Data, &docs[i]) // compose has read it
		}
	}
	return func(keys ...string) string {
		place, best := files[0], 0
		for i, doc := range docs {
			depth, line := descend(&doc, append([]string{"services", service}, keys...))
			if depth > best || depth == best && depth > 2 {
				place, best = at(files[i], line), depth
			}
		}
		return place
	}
}

// descend returns how many of the keys lead down from a document, and the line of the last that does.
func descend(doc *yaml.Node, keys []string) (depth, line int) {
	if len(doc.Content) == 0 {
		return 0, 0
	}
	for n := doc.Content[0]; depth < len(keys); depth++ {
		i := slices.IndexFunc(n.Content, func(key *yaml.Node) bool {
			return key.Value == keys[depth] || strings.HasPrefix(key.Value, keys[depth]+"=")
		})
		if i < 0 {
			break
		}
		line, n = n.Content[i].Line, n.Content[min(i+1, len(n.Content)-1)]
	}
	return depth, line
}
