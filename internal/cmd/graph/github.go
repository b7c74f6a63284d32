package graph

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/lastcall/lastcall/internal/app"
	"github.com/lastcall/lastcall/internal/plan/check"
	"github.com/lastcall/lastcall/internal/source/settings"
)

// gitHub is the format in which a workflow puts remarks on a pull request's lines.
const gitHub = "github"

var (
	inMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	inProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// annotate writes one workflow command. A place that is no file of the repository goes into the text.
func (s *session) annotate(level, place, title, text string) {
	properties := "title=" + inProperty.Replace(title)
	file, line, _ := strings.Cut(place, ":")
	if name := s.inRepository(file); name != "" {
		properties = fmt.Sprintf("file=%s,line=%s,%s", inProperty.Replace(name), inProperty.Replace(cmp.Or(line, "1")), properties)
	} else if place != "" {
		text = place + ": " + text
	}
	fmt.Fprintf(s.out, "::%s %s::%s\n", level, properties, inMessage.Replace(text))
}

func (s *session) annotateAll(remarks []check.Remark) {
	for _, r := range remarks {
		if r.Note {
			s.annotate("notice", r.Place, "Lastcall note", r.Text+"\n"+r.Fix)
		} else {
			s.annotate("error", r.Place, "Lastcall finding", r.Text+"\n"+r.Fix)
		}
	}
}

// inRepository returns a file's path from the top of its repository, or from the working directory if there is none.
func (s *session) inRepository(name string) string {
	path, _ := filepath.Abs(filepath.Join(s.home, name)) // Stat refuses a failure
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return ""
	}
	top, _ := os.Getwd()
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			top = dir
			break
		}
	}
	if rel, err := filepath.Rel(top, path); err == nil && filepath.IsLocal(rel) {
		return filepath.ToSlash(rel)
	}
	return ""
}

// placeOf returns the line of the code or the setting that has changed, or else the old plan.
func (s *session) placeOf(change check.Change) string {
	if place := s.service.Places[change.About]; place != "" {
		return place
	}
	if line := settings.Line(s.service.Settings, change.About); change.About != "" && line > 0 {
		return fmt.Sprintf("%s:%d", settings.File, line)
	}
	return s.fromHome(s.Diff)
}

// fail also puts on the pull request why an app gave no plan.
func (s *session) fail(err error) error {
	if failure, ran := errors.AsType[*app.Failure](err); ran && s.Format == gitHub {
		place := failure.Place
		if m := inSettingsFile.FindString(failure.Cause); failure.InSettings {
			place = cmp.Or(m, settings.File)
		}
		s.annotate("error", place, "Lastcall finding", err.Error())
	}
	return err
}

var inSettingsFile = regexp.MustCompile(regexp.QuoteMeta(settings.File) + `:\d+`)
