package deploy

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/lastcall/lastcall/config"
	"github.com/lastcall/lastcall/internal/source/settings"
)

// findSettings gives the target the settings file that it reads, if that is not the service's own.
func (r *reader) findSettings(t *Target, s *stage, mounts map[string]*File) {
	variable := config.Variable("config")
	named, isNamed := t.Env[variable]
	delete(t.Env, variable)
	inside := cmp.Or(named.Value, settings.File)
	defer r.findProfiles(t, s, mounts, inside)
	mounted := slices.ContainsFunc(slices.Collect(maps.Keys(mounts)), func(mount string) bool { return mount == path.Dir(inside) || path.Base(mount) == path.Base(inside) })
	if !isNamed && !mounted {
		return
	}
	if _, hidden := mounts[path.Dir(inside)]; !named.Unknown && (!hidden || mounts[inside] != nil) {
		t.Settings = r.source(s, mounts, inside)
	}
	if t.Settings == nil {
		t.Opaque = true
		r.note(cmp.Or(named.Place, t.Place), "Keep that file, or its ConfigMap, with the manifests.", "The settings in %s cannot be seen, so those in %s were checked.", inside, settings.File)
	}
}

// findProfiles leaves out a file that the container is seen not to have, so that the app refuses the profile as it would there.
func (r *reader) findProfiles(t *Target, s *stage, mounts map[string]*File, base string) {
	variable := config.Variable("profile")
	named, isNamed := t.Env[variable]
	if !isNamed && r.Profile != "" {
		named = Variable{Value: r.Profile, Place: t.Place}
		t.Env[variable] = named
	}
	if named.Unknown {
		t.Opaque = true
		r.note(named.Place, "Give it a value that the manifests show.", "The profile of %s cannot be seen, so none was checked.", t.Name)
		return
	}
	profiles, _ := config.ParseProfiles(named.Value) // the app reports a bad name
	if profiles != nil {
		t.Profiles = map[string]*File{}
	}
	for _, profile := range profiles {
		inside := config.ProfileFile(base, profile)
		mounted := slices.ContainsFunc(slices.Collect(maps.Keys(mounts)), func(mount string) bool { return path.Base(mount) == path.Base(inside) })
		_, hidden := mounts[path.Dir(inside)]
		switch file := r.source(s, mounts, inside); {
		case t.Opaque && (file == nil || hidden && !mounted) || mounted && file == nil:
			t.Opaque, t.Profiles[profile] = true, new(File)
			r.note(named.Place, "Keep that file, or its ConfigMap, with the manifests.", "The settings in %s cannot be seen, so they were not checked.", inside)
		case file != nil && (mounted || !hidden && (s.hasFile(path.Base(inside)) || !s.hasFile(path.Base(base)))):
			t.Profiles[profile] = file
		}
	}
}
