package deploy

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// An overlay is a kustomization, and the files that go into it.
type overlay struct {
	file   string
	files  []File // the outermost first
	remote string // something that it would fetch
	isPart bool   // it is a Component, which is not applied by itself
}

// readOverlays renders each kustomization that no other builds on. taken are the files that any of them reads.
func (r *reader) readOverlays() (sets []*set, taken map[string]bool) {
	taken = map[string]bool{}
	var all []*overlay
	for _, name := range r.tree.kustomizations {
		o := r.gather(name)
		for _, f := range o.files {
			taken[f.Name] = taken[f.Name] || f.Name != name
		}
		all = append(all, o)
	}
	for _, o := range all {
		if taken[o.file] || o.isPart {
			continue
		}
		objects, err := r.render(o)
		if err != nil {
			r.note(o.file, "Check what it renders: kustomize build "+path.Dir(o.file)+" | scaffold graph --check --manifests -",
				"It was not checked: %.300s.", strings.ReplaceAll(err.Error(), r.Dir+string(os.PathSeparator), ""))
		}
		sets = append(sets, &set{objects, o})
	}
	return sets, taken
}

func (r *reader) render(o *overlay) (objects []object, err error) {
	if o.remote != "" {
		return nil, fmt.Errorf("it needs %s, and nothing is fetched", o.remote)
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("kustomize failed: %v", p)
		}
	}()
	options := krusty.MakeDefaultOptions() // which run no plugin and no Helm
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), r.path(path.Dir(o.file)))
	if err != nil {
		return nil, err
	}
	data, err := resources.AsYaml()
	if err != nil {
		return nil, err
	}
	return objectsIn(File{"", data})
}

var (
	// configKeys are those of a kustomization whose files name further files, and fileKeys the others that name one.
	configKeys = []string{"generators", "transformers", "validators"}
	fileKeys   = strings.Fields("resources bases components crds configurations patches patchesstrategicmerge path paths files envs env")
	isRemote   = regexp.MustCompile(`^(\w+://|git::|git@|gh:|[\w-]+(\.[\w-]+)+[:/]).*$`)
)

// gather follows what a kustomization names. kustomize would fetch a remote base without asking.
func (r *reader) gather(file string) *overlay {
	o := &overlay{file: file}
	type input struct {
		name       string
		namesFiles bool
	}
	queue, seen := []input{{file, true}}, map[string]bool{file: true}
	var visit func(dir, key string, n *yaml.Node)
	visit = func(dir, key string, n *yaml.Node) {
		switch {
		case n.Kind == yaml.MappingNode:
			for pair := range slices.Chunk(n.Content, 2) {
				visit(dir, strings.ToLower(pair[0].Value), pair[1])
			}
		case n.Kind != yaml.ScalarNode:
			for _, item := range n.Content {
				visit(dir, key, item)
			}
		case slices.Contains(fileKeys, key) || slices.Contains(configKeys, key):
			value := n.Value
			if _, source, renamed := strings.Cut(value, "="); renamed && key == "files" {
				value = source
			}
			next := input{path.Join(dir, value), slices.Contains(configKeys, key)}
			if !r.exists(next.name) && isRemote.MatchString(value) {
				o.remote = value
			}
			if i := slices.IndexFunc(kustomization, func(name string) bool { return r.exists(path.Join(next.name, name)) }); i >= 0 {
				next = input{path.Join(next.name, kustomization[i]), true}
			}
			if !seen[next.name] {
				queue, seen[next.name] = append(queue, next), true
			}
		}
	}
	for i := 0; i < len(queue); i++ {
		f := r.read(queue[i].name)
		if f == nil {
			continue
		}
		o.files = append(o.files, *f)
		var doc yaml.Node
		if queue[i].namesFiles && yaml.Unmarshal(f.Data, &doc) == nil { // kustomize reports a broken one
			visit(path.Dir(f.Name), "", &doc)
			o.isPart = o.isPart || i == 0 && len(doc.Content) > 0 && object{Node: doc.Content[0]}.text("kind") == "Component"
		}
	}
	return o
}

// locate returns the line that most likely gave a rendered value, since kustomize keeps no lines:
// one with its key, in the outermost file that has the value and mentions the workload.
func (o *overlay) locate(key, value, workload string) string {
	place, best := o.file, 0
	for _, f := range o.files {
		lines := strings.Split(string(f.Data), "\n")
		mentions := slices.ContainsFunc(words(workload), func(word string) bool { return !filler.MatchString(word) && strings.Contains(string(f.Data), word) })
		for i, line := range lines {
			if !strings.Contains(line, key) || strings.HasPrefix(strings.TrimSpace(line), "#") {
				continue
			}
			score := 1
			if strings.Contains(strings.Join(lines[i:min(i+2, len(lines))], ""), value) { // a JSON patch has it on the next line
				score += 2
			}
			if mentions {
				score++
			}
			if score > best {
				place, best = at(f.Name, i+1), score
			}
		}
	}
	return place
}
