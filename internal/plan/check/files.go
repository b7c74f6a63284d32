package check

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const maxFileSize = 8 << 20

// deployment checks the manifests and Dockerfiles of the service's own module.
func (r *review) deployment(files fs.FS) error {
	var workloads []workload
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			r.note(name, "Make it readable, if it holds manifests.", "It was not checked: %v.", err)
			return nil
		}
		base := strings.ToLower(entry.Name())
		if entry.IsDir() {
			_, noModule := fs.Stat(files, path.Join(name, "go.mod"))
			if name != "." && (noModule == nil || base[0] == '.' || slices.Contains([]string{"vendor", "node_modules", "testdata"}, base)) {
				return fs.SkipDir
			}
			return nil
		}
		manifest := path.Ext(base) == ".yaml" || path.Ext(base) == ".yml"
		image := base == "containerfile" || strings.HasPrefix(base+".", "dockerfile.") || path.Ext(base) == ".dockerfile"
		info, err := fs.Stat(files, name)
		if !manifest && !image || err != nil || !info.Mode().IsRegular() {
			return nil
		}
		if info.Size() > maxFileSize {
			r.note(name, "Split it, if it holds this service's manifests.", "It was not checked: it is over the limit of 8 MiB.")
			return nil
		}
		data, err := fs.ReadFile(files, name)
		if manifest {
			workloads = append(workloads, r.workloads(name, data)...)
		} else {
			r.dockerfile(name, string(data))
		}
		return err
	})
	r.grace(workloads)
	return err
}

func at(file string, line int) string { return fmt.Sprintf("%s:%d", file, line) }
