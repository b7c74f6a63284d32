package deploy

import (
	"bytes"
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/config"
)

// defaultGrace is Kubernetes' own.
const defaultGrace = 30 * time.Second

// A set is objects that are applied together.
type set struct {
	objects []object
	overlay *overlay // nil for plain files
}

// A workload is an object that runs pods.
type workload struct {
	object
	*set
	pod object
}

// place returns the line of a part of the workload. key is what that line says.
func (w workload) place(part object, key string) string {
	if w.overlay != nil {
		return w.overlay.locate(key, part.Value, w.text("metadata", "name"))
	}
	return at(part.file, part.Line)
}

func (r *reader) readKubernetes() {
	overlays, taken := r.readOverlays()
	var plain []File
	for _, name := range r.tree.manifests {
		if taken[name] {
			continue
		}
		if f := r.read(name); f != nil && hasServices.Match(f.Data) && (strings.Contains(name, "compose") || strings.Contains(name, "stack")) {
			r.tree.composes = append(r.tree.composes, name)
		} else if f != nil {
			plain = append(plain, *f)
		}
	}
	r.judgeManifests(plain, overlays)
}

func (r *reader) judgeManifests(files []File, sets []*set) {
	plain := new(set)
	for _, f := range files {
		if path.Ext(f.Name) == ".json" && !bytes.Contains(f.Data, []byte(`"kind"`)) && r.Manifests == nil {
			continue
		}
		objects, err := objectsIn(f)
		if plain.objects = append(plain.objects, objects...); err != nil && bytes.Contains(f.Data, []byte("containers")) {
			r.note(f.Name, "If it is a template, give its output to --manifests.", "It was not checked: %v.", err)
		}
	}
	var (
		all       []candidate
		workloads []workload
	)
	for _, s := range append(sets, plain) {
		for _, o := range s.objects {
			if pod := podOf(o); pod.Node != nil && !isPatch(o, s) {
				workloads = append(workloads, workload{o, s, pod})
				all = append(all, r.containersOf(workload{o, s, pod})...)
			}
		}
	}
	const fix = "If one runs the service, give its container's or its image's name to --name."
	switch found := r.choose(slices.Clone(all)); {
	case found:
	case len(all) > 0:
		r.note(all[0].Place, fix, "The grace period was not checked: none of the %d workloads is known to run the service.", len(workloads))
	case r.Manifests != nil:
		r.note(files[0].Name, fix, "The grace period was not checked: no workload there runs the service.")
	}
}

// podOf finds the pod's spec in any kind that has one where the built-in kinds do.
func podOf(o object) object {
	for _, keys := range [][]string{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}, {"template", "spec"}, {"spec"}} {
		if pod := o.get(keys...); pod.get("containers").items() != nil && (len(keys) > 1 || o.text("kind") == "Pod") {
			return pod
		}
	}
	return object{}
}

// isPatch reports whether o has no image, and only changes another object of its name.
func isPatch(o object, s *set) bool {
	hasImage := func(o object) bool {
		return slices.ContainsFunc(podOf(o).get("containers").items(), func(c object) bool { return c.text("image") != "" })
	}
	return !hasImage(o) && podOf(o).get("terminationGracePeriodSeconds").Node == nil && slices.ContainsFunc(s.objects, func(other object) bool {
		return other.Node != o.Node && other.text("kind") == o.text("kind") && other.text("metadata", "name") == o.text("metadata", "name")
	})
}

// containersOf returns those of a pod that fit the service best.
func (r *reader) containersOf(w workload) (found []candidate) {
	containers := slices.DeleteFunc(w.pod.get("containers").items(), func(c object) bool { return r.isForeign(c.text("image")) })
	whole := r.like(w.text("metadata", "name"))
	for _, label := range []string{"app", "app.kubernetes.io/name"} {
		whole = max(whole, min(r.like(w.text("metadata", "labels", label)), secondary))
	}
	for _, c := range containers {
		one, image := r.candidate(w, c), r.likeImage(c.text("image"))
		one.likeness = max(image, r.like(c.text("name")))
		if one.likeness == generic && image < generic { // "app" says nothing against an image with a name of its own
			one.likeness = image
		}
		for name := range one.Env {
			if strings.HasPrefix(name, config.Variable("")) && strings.HasPrefix(one.Env[name].Place, w.file) {
				one.likeness = max(one.likeness, generic)
			}
		}
		if len(one.Entry.Command) > 0 && c.get("command").Node != nil && r.like(path.Base(one.Entry.Command[0])) == exact {
			one.likeness = exact
		}
		found = append(found, one)
	}
	best := bestOf(found)
	found = slices.DeleteFunc(found, func(c candidate) bool { return c.likeness < best })
	for i := range found {
		if whole > generic {
			found[i].likeness = max(best, whole)
		}
		found[i].Unsure = len(found) > 1 && best < secondary
	}
	return found
}

func (r *reader) candidate(w workload, spec object) candidate {
	kind := w.text("kind")
	c := candidate{image: r.primary(), pulled: repository(spec.text("image")), once: kind == "Job" || kind == "CronJob"}
	c.Target = Target{Platform: Kubernetes, Name: w.text("metadata", "name"), Place: w.place(w.object, "containers")}
	if w.overlay != nil {
		c.Overlay = w.overlay.file
	}
	c.readPreStop(w, spec.get("lifecycle", "preStop"))
	c.readGrace(w)
	c.readEnv(w, spec)
	if signal := spec.get("lifecycle", "stopSignal"); signal.Node != nil {
		c.Signal, c.SignalPlace = signal.Value, w.place(signal, "stopSignal")
	}
	over := container{entrypoint: c.expandAll(spec.get("command").list()), args: c.expandAll(spec.get("args").list()), mounts: w.mounts(spec)}
	for _, key := range []string{"args", "command"} {
		if part := spec.get(key); part.Node != nil {
			over.place = w.place(part, key)
		}
	}
	r.run(&c.Target, c.image, over)
	return c
}

func (c *candidate) readGrace(w workload) {
	key := "terminationGracePeriodSeconds"
	c.Grace, c.GracePlace = defaultGrace, cmp.Or(c.GracePlace, c.Place)
	if strings.HasPrefix(w.text("apiVersion"), "serving.knative.dev/") { // which gives its pods the time of a request
		key, c.Grace = "timeoutSeconds", 300*time.Second
	}
	grace := w.pod.get(key)
	if grace.Node == nil {
		return
	}
	c.GracePlace = w.place(grace, key)
	var seconds int32
	if grace.Decode(&seconds) != nil {
		c.notes = append(c.notes, Note{c.GracePlace, "The grace period was not checked: " + strconv.Quote(grace.Value) + " is no number.", "Write a number of seconds."})
		c.GracePlace = ""
	}
	c.Grace = time.Duration(seconds) * time.Second
}

var sleepCommand = regexp.MustCompile(`\bsleep\s+["']?([0-9]{1,6}(?:\.[0-9]+)?)([smh]?)\b`)

func (c *candidate) readPreStop(w workload, hook object) {
	if len(hook.fields()) == 0 {
		return
	}
	c.GracePlace = w.place(hook, "preStop")
	command := strings.Join(hook.get("exec", "command").list(), " ")
	if seconds := hook.text("sleep", "seconds"); seconds != "" {
		command = "sleep " + seconds
	}
	sleeps := sleepCommand.FindAllStringSubmatch(command, -1)
	for _, m := range sleeps {
		d, _ := time.ParseDuration(m[1] + cmp.Or(m[2], "s")) // the pattern admits nothing else
		c.PreStop += d
	}
	if sleeps == nil || loop.MatchString(command) {
		c.notes = append(c.notes, Note{c.GracePlace, "The preStop hook is no sleep, so its time was not counted.", "Leave room for it in the grace period."})
		c.PreStop = 0
	}
}

var loop = regexp.MustCompile(`\b(while|until|for)\s`)
