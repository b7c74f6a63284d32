package deploy

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// An Image is a Dockerfile that holds the service, or may.
type Image struct {
	File string
	// Unsure says that it may hold something else, or is only for development.
	Unsure bool

	stages []*stage
	final  *stage
	// programs are the Go programs that it builds, by name: true for the service.
	programs map[string]bool
	likeness
}

var (
	goBuild        = regexp.MustCompile(`\bgo\s+(build|install)\b((?:"[^"]*"|'[^']*'|\$\([^)]*\)|[^;&|\n])*)`)
	goArgument     = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\$\([^)]*\)|\S)+`)
	forDevelopment = regexp.MustCompile(`^(dev|develop|development|debug|tests?|e2e|local|lint|tools|ci|examples?)$`)
	valuedFlags    = strings.Fields("-o -ldflags -gcflags -asmflags -tags -mod -modfile -installsuffix -buildmode -p -pgo -C")
)

func (r *reader) readImages() {
	for _, name := range r.tree.dockerfiles {
		f := r.read(name)
		if f == nil {
			continue
		}
		stages, err := parseDockerfile(f)
		if err != nil {
			r.note(name, "Mend it, if it is for this service.", "It was not checked: %v.", err)
		} else if im := r.judgeImage(name, stages); im != nil {
			r.Images, r.Builders = append(r.Images, im), append(r.Builders, im)
		} else if slices.ContainsFunc(stages, builds) {
			r.Builders = append(r.Builders, &Image{File: name, stages: stages})
		}
	}
	var best likeness
	for _, im := range r.Images {
		if !im.Unsure {
			best = max(best, im.likeness)
		}
	}
	// Beside one that is known to hold the service, one that only may is taken for something else.
	r.Images = slices.DeleteFunc(r.Images, func(im *Image) bool { return best == exact && im.likeness < generic })
	for _, im := range r.Images {
		im.Unsure = im.Unsure || im.likeness < generic && len(r.tree.dockerfiles) > 1
	}
}

// judgeImage returns nil for a Dockerfile that is known to hold something else.
func (r *reader) judgeImage(file string, stages []*stage) *Image {
	im := &Image{File: file, stages: stages, programs: map[string]bool{}}
	var ours, maybe, others, isGo bool
	for _, s := range stages {
		isGo = isGo || strings.Contains(repository(s.base), "golang")
		for _, run := range s.runs {
			for _, build := range goBuild.FindAllStringSubmatch(run.text, -1) {
				output, match := r.readBuild(build[2])
				ours, maybe, others = ours || match == exact, maybe || match == generic, others || match == unlike
				if match != loose && output != "" {
					im.programs[output] = match != unlike
				}
			}
		}
		for _, c := range s.copies { // a program may get another name on its way into the image
			if is, built := im.programs[path.Base(c.sources[0])]; built && c.stage != "" && !strings.HasSuffix(c.to, "/") && c.to != "." {
				im.programs[path.Base(c.to)] = is
			}
		}
	}
	if len(stages) == 0 || others && !ours && !maybe {
		return nil
	}
	var runs string
	for _, s := range slices.Backward(stages) { // a later stage may be for another program
		var t Target
		im.final, runs = s, ""
		if r.run(&t, im, container{}); len(t.Entry.Command) > 0 {
			runs = path.Base(t.Entry.Command[0])
		}
		if is, built := im.programs[runs]; (is || !built) && (!foreign.MatchString(repository(s.base)) || r.isProgram(im, runs) || !ours && !maybe) {
			break
		}
	}
	switch {
	case ours || r.like(runs) == exact:
		im.likeness = exact
	case !isGo && !maybe && foreign.MatchString(repository(im.final.base)):
		return nil
	case strings.EqualFold(file, "Dockerfile") || strings.EqualFold(file, "Containerfile") || r.like(runs) >= secondary || r.like(withoutKind(file)) >= generic:
		im.likeness = generic
	}
	im.Unsure = slices.ContainsFunc(words(file), func(word string) bool { return forDevelopment.MatchString(word) && r.like(word) != exact })
	return im
}

var kindOfFile = regexp.MustCompile(`(?i)(docker|container)file|\b(docker|build|deploy\w*|package|cmd)\b`)

// withoutKind leaves of a Dockerfile's path what may say whose it is.
func withoutKind(file string) string { return kindOfFile.ReplaceAllString(file, "") + " app" }

// readBuild takes the arguments of "go build". Its likeness is exact for the service's main package, unlike for
// another, generic if that cannot be told, and loose for a tool from another module.
func (r *reader) readBuild(arguments string) (output string, match likeness) {
	var packages []string
	for args := goArgument.FindAllString(arguments, -1); len(args) > 0; args = args[1:] {
		name, value, joined := strings.Cut(strings.Replace(args[0], "--", "-", 1), "=")
		if !joined && slices.Contains(valuedFlags, name) && len(args) > 1 {
			value, args = args[1], args[1:]
		}
		if name == "-o" && !strings.HasSuffix(value, "/") {
			output = path.Base(strings.Trim(value, `"'`))
		} else if !strings.HasPrefix(name, "-") {
			packages = append(packages, strings.Trim(args[0], `"'`))
		}
	}
	if packages == nil {
		packages = []string{"."}
	}
	for _, pkg := range packages {
		if path.Ext(pkg) == ".go" {
			pkg = path.Dir(pkg)
		}
		switch pkg = path.Clean(pkg); {
		case strings.Contains(pkg, "@"):
			return "", loose
		case r.Main != "" && (pkg == r.Main || strings.HasSuffix(pkg, "/"+r.Main)), r.like(path.Base(pkg)) == exact:
			match = exact
		case r.Main == "" || pkg == "." || strings.ContainsAny(pkg, "$*") || strings.HasSuffix(pkg, "...") || r.Main == "." && (path.IsAbs(pkg) || strings.Contains(pkg, ".")):
			match = max(match, generic) // it depends on the working directory, or on a variable
		}
		if output == "" && pkg != "." && len(packages) == 1 {
			output = path.Base(pkg)
		}
	}
	return output, match
}

// primary returns the image that a manifest is taken to run, or nil if that is unclear.
func (r *reader) primary() *Image {
	sure := slices.DeleteFunc(slices.Clone(r.Images), func(im *Image) bool { return im.Unsure })
	if i := slices.IndexFunc(sure, func(im *Image) bool { return len(sure) == 1 || im.File == "Dockerfile" }); i >= 0 {
		return sure[i]
	}
	return nil
}
