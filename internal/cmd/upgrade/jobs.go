package upgrade

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/internal/source/library"
	"github.com/lastcall/lastcall/internal/sys/gotool"
)

func (j *job) jobsAdvice() string {
	return fmt.Sprintf("A job now runs on one replica, agreed through the app's SQL or Redis, and without either the start fails. "+
		"Set job.NAME.every_replica to true for each that has to run on all, such as one that refreshes a cache in memory. The source shows these:%s", j.listJobs())
}

// listJobs reads only the syntax, since the service may not build before its upgrade.
func (j *job) listJobs() (lines string) {
	files := token.NewFileSet()
	_ = fs.WalkDir(os.DirFS(j.set.Dir), ".", func(name string, entry fs.DirEntry, err error) error { // the build reports what cannot be read
		if err == nil && entry.IsDir() && name != "." && gotool.Ignores(entry.Name()) {
			return fs.SkipDir
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, _ := parser.ParseFile(files, j.set.Path(name), nil, 0)
		if file == nil {
			return nil
		}
		i := slices.IndexFunc(file.Imports, func(s *ast.ImportSpec) bool { return s.Path.Value == strconv.Quote(library.Path("modules/jobs")) })
		if i < 0 {
			return nil
		}
		pkg := "jobs"
		if alias := file.Imports[i].Name; alias != nil {
			pkg = alias.Name
		}
		for n := range ast.Preorder(file) {
			for _, job := range jobsIn(n, pkg+".Job") {
				lines += fmt.Sprintf("\n    %s (%s:%d)", nameOf(job), name, files.Position(job.Pos()).Line)
			}
		}
		return nil
	})
	return lines
}

// jobsIn returns n if it is a literal of the type, and its items if it is a slice of those.
func jobsIn(n ast.Node, typ string) (jobs []*ast.CompositeLit) {
	literal, ok := n.(*ast.CompositeLit)
	if !ok || literal.Type == nil {
		return nil
	}
	if types.ExprString(literal.Type) == typ {
		return []*ast.CompositeLit{literal}
	}
	for _, item := range literal.Elts {
		if job, ok := item.(*ast.CompositeLit); ok && job.Type == nil && types.ExprString(literal.Type) == "[]"+typ {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func nameOf(job *ast.CompositeLit) string {
	for _, field := range job.Elts {
		if pair, ok := field.(*ast.KeyValueExpr); ok && types.ExprString(pair.Key) == "Name" {
			return strings.Trim(types.ExprString(pair.Value), `"`)
		}
	}
	return "one that is named elsewhere"
}
