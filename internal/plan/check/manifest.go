package check

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// defaultGrace is Kubernetes' own.
const defaultGrace = 30 * time.Second

// A workload is a Kubernetes object that runs pods.
type workload struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Pod      pod `yaml:",inline"`
		Template struct{ Spec pod }
	}

	file string
	line int
}

type pod struct {
	Grace      yaml.Node `yaml:"terminationGracePeriodSeconds"`
	Containers []container
}

type container struct {
	Name      string
	Env       []struct{ Name, Value string }
	Lifecycle struct {
		PreStop *struct {
			Sleep *struct{ Seconds int32 }
			Exec  struct{ Command []string }
		} `yaml:"preStop"`
	}
}

var (
	workloadKind = regexp.MustCompile(`^(Pod|Deployment|StatefulSet|DaemonSet|ReplicaSet|Job|Rollout)$`)
	sleepCommand = regexp.MustCompile(`\bsleep\s+([0-9]{1,6}(?:\.[0-9]+)?)([smh]?)\b`)
	nonLabel     = regexp.MustCompile(`[^a-z0-9]`)
)

// Label returns a service's name as Kubernetes and Docker allow it.
func Label(name string) string { return nonLabel.ReplaceAllString(strings.ToLower(name), "-") }

func (r *review) workloads(file string, data []byte) (found []workload) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var (
			doc  yaml.Node
			head struct{ Kind string }
			w    workload
		)
		err := decoder.Decode(&doc)
		if err == nil && doc.Decode(&head) == nil && workloadKind.MatchString(head.Kind) {
			if err = doc.Decode(&w); err == nil {
				w.file, w.line = file, doc.Content[0].Line
				found = append(found, w)
			}
		}
		if err == nil {
			continue
		}
		if !errors.Is(err, io.EOF) && bytes.Contains(data, []byte("containers:")) {
			r.note(file, "If it is a template, keep its output in the service's directory.", "It was not checked: %s.", strings.Join(strings.Fields(err.Error()), " "))
		}
		return found
	}
}

func (w workload) pod() pod {
	if w.Kind == "Pod" {
		return w.Spec.Pod
	}
	return w.Spec.Template.Spec
}

// grace checks the workloads that bear the service's name, or the only one.
func (r *review) grace(all []workload) {
	named := func(c container) bool { return c.Name == Label(r.Name) }
	ours := slices.DeleteFunc(slices.Clone(all), func(w workload) bool {
		return len(all) > 1 && w.Metadata.Name != Label(r.Name) && !slices.ContainsFunc(w.pod().Containers, named)
	})
	if len(ours) == 0 && len(all) > 0 {
		r.note(all[0].file, fmt.Sprintf("Name the service's workload, or its container, %s.", Label(r.Name)),
			"The grace period was not checked: none of the %d workloads bears the service's name.", len(all))
	}
	for _, w := range ours {
		pod, place, grace := w.pod(), at(w.file, w.line), defaultGrace
		if !pod.Grace.IsZero() {
			place = at(w.file, pod.Grace.Line)
			seconds, err := strconv.ParseInt(pod.Grace.Value, 10, 32)
			if err != nil {
				r.note(place, "Write a number of seconds.", "The grace period was not checked: %q is no number.", pod.Grace.Value)
				continue
			}
			grace = time.Duration(seconds) * time.Second
		} else if len(ours) > 1 && slices.ContainsFunc(ours, func(w workload) bool { return w.pod().Grace.Value != "" }) {
			continue // a patch that leaves it alone
		}
		var c container
		if len(pod.Containers) > 0 {
			c = pod.Containers[max(slices.IndexFunc(pod.Containers, named), 0)]
		}
		r.fits(place, grace, c)
	}
}

func (r *review) fits(place string, grace time.Duration, c container) {
	timeout, preStop := r.Timeout, r.preStop(place, c)
	for _, v := range c.Env {
		if d, err := time.ParseDuration(v.Value); v.Name == "LASTCALL_SHUTDOWN_TIMEOUT" && err == nil {
			timeout = d
		}
	}
	if r.Grace == 0 || grace-preStop < r.Grace-r.PreStop {
		r.Grace, r.PreStop = grace, preStop
	}
	if need := preStop + timeout; need > grace {
		r.find(place, fmt.Sprintf("Set terminationGracePeriodSeconds to %.0f, or lower shutdown.timeout.", need.Seconds()+5),
			"The process is killed after %s, but preStop (%s) and the deadline (%s) take %s.", grace, preStop, timeout, need)
	}
}

func (r *review) preStop(place string, c container) (total time.Duration) {
	hook := c.Lifecycle.PreStop
	switch {
	case hook == nil:
		return 0
	case hook.Sleep != nil:
		return time.Duration(hook.Sleep.Seconds) * time.Second
	}
	sleeps := sleepCommand.FindAllStringSubmatch(strings.Join(hook.Exec.Command, " "), -1)
	for _, m := range sleeps {
		d, _ := time.ParseDuration(m[1] + cmp.Or(m[2], "s")) // the pattern admits nothing else
		total += d
	}
	if sleeps == nil {
		r.note(place, "Leave room for it in the grace period.", "The preStop hook is no sleep, so its time was not counted.")
	}
	return total
}
