package deploy

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/source/change"
)

// MaxFileSize is the most that is read of one file.
const MaxFileSize = 32 << 20

// A tree is the files in and below the service's directory, by kind.
type tree struct {
	manifests, kustomizations, composes, dockerfiles []string
	byBase                                           map[string][]string // all of them
}

var (
	forDeployment = regexp.MustCompile(`deploy|k8s|kube|kustom|docker|helm|chart|ops|infra|manifest|build`)
	isCompose     = regexp.MustCompile(`(^|[._-])compose([._-].*)?\.ya?ml$`)
	// hasServices tells a compose file of another name.
	hasServices   = regexp.MustCompile(`(?m)^services:\s*$(?s:.*)^\s+(image|build):`)
	isDockerfile  = regexp.MustCompile(`^(docker|container)file([._-].*)?$|\.(docker|container)file$`)
	kustomization = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
)

// walk leaves out other Go modules, and what is not the service's own.
func (r *reader) walk() {
	files := os.DirFS(r.Dir)
	r.tree.byBase = map[string][]string{}
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error { // each error becomes a note
		if err != nil {
			r.note(name, "Make it readable, if it holds manifests.", "It was not checked: %v.", err)
			return nil
		}
		base := strings.ToLower(entry.Name())
		if entry.IsDir() {
			return r.enter(name, base)
		}
		r.tree.byBase[entry.Name()] = append(r.tree.byBase[entry.Name()], name)
		switch ext := path.Ext(base); {
		case slices.Contains(kustomization, entry.Name()):
			r.tree.kustomizations = append(r.tree.kustomizations, name)
		case isCompose.MatchString(base):
			r.tree.composes = append(r.tree.composes, name)
		case ext == ".yaml" || ext == ".yml" || ext == ".json":
			r.tree.manifests = append(r.tree.manifests, name)
		case isDockerfile.MatchString(base) && !slices.Contains([]string{".dockerignore", ".go", ".md", ".tmpl"}, ext):
			r.tree.dockerfiles = append(r.tree.dockerfiles, name)
		}
		return nil
	})
}

func (r *reader) enter(dir, base string) error {
	switch {
	case dir == ".":
	case r.exists(path.Join(dir, "go.mod")), base[0] == '.' && !forDeployment.MatchString(base), slices.Contains([]string{"vendor", "node_modules", "testdata"}, base):
		return fs.SkipDir
	case r.exists(path.Join(dir, "Chart.yaml")):
		if r.Manifests == nil {
			r.note(path.Join(dir, "Chart.yaml"), "Check what it renders: helm template "+dir+" | scaffold graph --check --manifests -", "It was not checked: it is a Helm chart.")
		}
		return fs.SkipDir
	}
	return nil
}

func (r *reader) path(name string) string { return filepath.Join(r.Dir, filepath.FromSlash(name)) }

// nameOf is the reverse of path.
func (r *reader) nameOf(path string) string {
	name, _ := filepath.Rel(r.Dir, path) // both are absolute
	return filepath.ToSlash(name)
}

func (r *reader) exists(name string) bool {
	_, err := os.Stat(r.path(name))
	return err == nil
}

// read returns nil for anything but a file that can be read, with a note if it is one.
func (r *reader) read(name string) *File {
	info, err := os.Stat(r.path(name))
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	if info.Size() > MaxFileSize {
		r.note(name, "Split it, if it holds this service's manifests.", "It was not checked: it is over the limit of 32 MiB.")
		return nil
	}
	data, err := os.ReadFile(r.path(name))
	if err != nil {
		r.note(name, "Make it readable, if it is for this service.", "It was not checked: %v.", err)
		return nil
	}
	return &File{name, data}
}

// source returns the file that a container has at a path, as far as the mounts and the image's COPY lines show.
func (r *reader) source(s *stage, mounts map[string]*File, inside string) *File {
	base := path.Base(inside)
	for _, mount := range slices.Sorted(maps.Keys(mounts)) {
		if mount == inside || !path.IsAbs(inside) && path.Base(mount) == base {
			return mounts[mount]
		}
	}
	for _, c := range slices.Backward(s.copies) {
		if len(c.sources) == 1 && path.Base(c.to) == base && c.text != "" {
			return &File{c.place, []byte(c.text)}
		} else if len(c.sources) == 1 && path.Base(c.to) == base && !strings.HasSuffix(c.to, "/") {
			inside, base = c.sources[0], path.Base(c.sources[0])
			break
		}
	}
	// The paths in an image and in its context seldom differ but at the front.
	var best []string
	for tail := path.Clean("/" + inside); tail != "" && len(best) == 0; _, tail, _ = strings.Cut(tail, "/") {
		best = slices.DeleteFunc(slices.Clone(r.tree.byBase[base]), func(name string) bool { return name != tail })
	}
	if len(best) == 0 {
		best = r.tree.byBase[base]
	}
	if len(best) != 1 {
		return nil
	}
	if info, err := os.Stat(r.path(best[0])); err != nil || info.Size() > 1<<20 { // a program that was built here
		return nil
	}
	return r.read(best[0])
}

func (r *reader) script(s *stage, mounts map[string]*File, inside string) (text string, ok bool) {
	if f := r.source(s, mounts, inside); f != nil {
		text = change.Plain(f.Data)
	}
	return text, strings.HasPrefix(text, "#!") || text != "" && path.Ext(inside) == ".sh"
}
