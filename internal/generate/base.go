package generate

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/txtar"

	"github.com/lastcall/lastcall/internal/source/change"
)

const (
	// BaseFile holds a service's managed files as the templates last gave them, which is
	// what a three-way merge tells its owner's edits by.
	BaseFile    = "scaffold.base"
	baseVersion = "version 1"
	baseComment = baseVersion + "\nThe generated files without your edits, for \"scaffold upgrade\" to merge from. Commit it, and do not edit it.\n"
)

// Managed returns those of a service's files that an upgrade keeps up to date: the
// settings and the deployment. The code, the README and the drill file are their owner's.
func Managed(files change.Files) change.Files {
	managed := maps.Clone(files)
	maps.DeleteFunc(managed, func(name, _ string) bool {
		return path.Ext(name) == ".go" || strings.HasPrefix(name, "internal/") || name == "README.md" || name == DrillFile
	})
	return managed
}

// WriteBase stores the managed ones among files.
func WriteBase(set *change.Set, files change.Files) error {
	archive := &txtar.Archive{Comment: []byte(baseComment)}
	for _, name := range slices.Sorted(maps.Keys(Managed(files))) {
		archive.Files = append(archive.Files, txtar.File{Name: name, Data: []byte(files[name])})
	}
	set.Fold(BaseFile)
	return set.Write(BaseFile, string(txtar.Format(archive)))
}

// ReadBase returns what the service's files were generated as, or nil if that is not known.
func ReadBase(set *change.Set, r Record) (change.Files, error) {
	text, exists, err := set.Read(BaseFile)
	switch {
	case err != nil:
		return nil, err
	case !exists && r.Sample == "":
		return firstBase(r)
	case !exists:
		return nil, nil
	}
	if version, _, _ := strings.Cut(text, "\n"); strings.TrimSpace(version) != baseVersion {
		return nil, fmt.Errorf("%s begins with %.40q, and this scaffold reads %s", set.Path(BaseFile), version, baseVersion)
	}
	files := change.Files{}
	for _, f := range txtar.Parse([]byte(text)).Files {
		files[f.Name] = string(f.Data)
	}
	return files, nil
}

// sinceFirst matches what the templates have gained since the first release, and a
// service of that release should get. Whoever adds such a line adds it here too.
var sinceFirst = regexp.MustCompile(`(?m)^ *(unhealthyPodEvictionPolicy|LASTCALL_KAFKA_CREATE_TOPICS|annotations):.*\n|\?parseTime=true|^ *- name: Have the tests run on.*\n.*\n`)

// asFirst puts back what has been reworded since.
var asFirst = strings.NewReplacer("COPY lastcall*.yaml /", "COPY lastcall.yaml /lastcall.yaml", "/startz", "/readyz")

// firstBase stands for the base that the first release did not store. Where that release's
// wording differs from today's, a merge takes it for the owner's, and keeps it.
func firstBase(r Record) (change.Files, error) {
	files, err := Render(r)
	files = Managed(files)
	for name, text := range files {
		files[name] = asFirst.Replace(sinceFirst.ReplaceAllString(text, ""))
	}
	delete(files, "monitoring/alerts.yaml")
	return files, err
}

// MoveBase makes in the stored base, if there is one, the changes that a new record
// brings. A file in left has not taken them, so an upgrade will offer them again.
func MoveBase(set *change.Set, was, now Record, left []string) error {
	if _, exists, err := set.Read(BaseFile); err != nil || !exists {
		return err
	}
	base, baseErr := ReadBase(set, was)
	before, beforeErr := Render(was)
	after, afterErr := Render(now)
	if err := cmp.Or(baseErr, beforeErr, afterErr); err != nil {
		return err
	}
	for name := range Managed(after) {
		if text, clean := mergeFile(name, before[name], base[name], after[name]); clean && !slices.Contains(left, name) {
			base[name] = text
		}
	}
	return WriteBase(set, base)
}
