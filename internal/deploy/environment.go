package deploy

import (
	"path"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// samples stand for what the downward API gives, so that a setting such as an IP address can be tried.
var samples = map[string]string{
	"status.podIP": "192.0.2.1", "status.hostIP": "192.0.2.2", "metadata.name": "pod", "metadata.namespace": "default", "spec.nodeName": "node",
}

// find returns the ConfigMap or Secret of a name. Of several, it is the one in the workload's own file or directory.
func (w workload) find(kind, name string) object {
	all := slices.DeleteFunc(slices.Clone(w.objects), func(o object) bool { return o.text("kind") != kind || o.text("metadata", "name") != name })
	for _, near := range []func(o object) bool{
		func(object) bool { return true },
		func(o object) bool { return path.Dir(o.file) == path.Dir(w.file) },
		func(o object) bool { return o.file == w.file },
		func(o object) bool { return o.text("metadata", "namespace") == w.text("metadata", "namespace") },
	} {
		if all = slices.DeleteFunc(all, func(o object) bool { return !near(o) }); len(all) == 1 {
			return all[0]
		}
	}
	return object{}
}

// readEnv never takes a Secret's values, which a message might show.
func (c *candidate) readEnv(w workload, spec object) {
	c.Env = map[string]Variable{}
	for _, from := range spec.get("envFrom").items() {
		source, secret := w.find("ConfigMap", from.text("configMapRef", "name")), from.get("secretRef").Node != nil
		if secret {
			source = w.find("Secret", from.text("secretRef", "name"))
		}
		c.Opaque = c.Opaque || source.Node == nil
		for _, section := range []string{"data", "stringData"} {
			for name, value := range source.get(section).fields() {
				if secret {
					value.Value = ""
				}
				c.Env[from.text("prefix")+name] = Variable{value.Value, w.place(value, name), secret || isPlaceholder(value.Value)}
			}
		}
	}
	for _, item := range spec.get("env").items() {
		name, from := item.text("name"), item.get("valueFrom")
		v := Variable{Value: c.expand(item.text("value")), Place: w.place(item, name)}
		if ref := from.get("configMapKeyRef"); ref.Node != nil {
			if value := w.find("ConfigMap", ref.text("name")).get("data", ref.text("key")); value.Node != nil {
				v.Value, v.Place = value.Value, w.place(value, ref.text("key"))
			}
		} else if from.Node != nil {
			v.Value = samples[from.text("fieldRef", "fieldPath")]
		}
		v.Unknown = from.Node != nil && v.Value == "" || isPlaceholder(v.Value)
		c.Env[name] = v
	}
}

var reference = regexp.MustCompile(`\$\$|\$\(\w+\)`)

// expand puts in the variables that text names as $(NAME), where they are known.
func (c *candidate) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if v, ok := c.Env[match[2:len(match)-1]]; ok && !v.Unknown {
			return v.Value
		}
		return match
	})
}

func (c *candidate) expandAll(texts []string) []string {
	for i, text := range texts {
		texts[i] = c.expand(text)
	}
	return texts
}

// mounts returns the files that a container gets from ConfigMaps, and nil for each other mount.
func (w workload) mounts(spec object) map[string]*File {
	volumes := map[string]object{}
	for _, volume := range w.pod.get("volumes").items() {
		volumes[volume.text("name")] = volume.get("configMap")
	}
	mounts := map[string]*File{}
	for _, mount := range spec.get("volumeMounts").items() {
		volume, where, only := volumes[mount.text("name")], path.Clean(mount.text("mountPath")), mount.text("subPath")
		mounts[where] = nil
		for key, value := range w.find("ConfigMap", volume.text("name")).get("data").fields() {
			name := key
			for _, item := range volume.get("items").items() {
				if item.text("key") == key {
					name = item.text("path")
				}
			}
			file := &File{w.place(object{&yaml.Node{Line: value.Line}, value.file}, key), []byte(value.Value)}
			switch only {
			case "":
				mounts[path.Join(where, name)] = file
			case name:
				mounts[where] = file
			}
		}
	}
	return mounts
}
