package deploy_test

import (
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/deploy"
	"github.com/lastcall/lastcall/internal/source/change"
)

// In each file, a line with - before it goes, and one with + comes.
func TestADockerfileIsMendedOrItsLineIsShown(t *testing.T) {
	const run = "RUN go build -o /svc .\nFROM scratch\nWORKDIR /app\nCOPY --from=0 /svc /svc\n"
	for _, c := range []struct{ dockerfile, ignore, advice string }{
		{dockerfile: "-FROM golang:1.22.3-alpine\n+FROM golang:1.26-alpine\nCOPY go.mod go.sum ./\n+COPY third_party/lastcall third_party/lastcall\n" +
			"RUN go mod download\nCOPY . .\n" + run + "+COPY lastcall.yaml ./\nCMD [\"/svc\"]\n"},
		{dockerfile: "-ARG GO=1.21\n+ARG GO=1.26\nFROM golang:${GO}\nCOPY . .\n" + run + "+COPY lastcall.yaml ./\n", ignore: "*\n!*.go\n+!third_party/lastcall\n+!lastcall.yaml\n"},
		{dockerfile: "FROM golang:1.27\nCOPY shop/go.* /src/\n+COPY shop/third_party/lastcall /src/third_party/lastcall\nCOPY shop/*.go /src/\n" + run + "+COPY shop/lastcall.yaml ./\n"},
		{dockerfile: "FROM golang\n+COPY third_party/lastcall third_party/lastcall\nRUN --mount=type=bind,source=go.mod,target=go.mod go mod download\n" + run + "COPY *.yaml ./\n"},
		{dockerfile: "FROM golang:1.20-buster\nCOPY . .\nRUN go build -o /svc .\n", advice: "Dockerfile:1: use an image of Go 1.26"},
		{dockerfile: "FROM alpine\nCOPY svc /svc\nCMD [\"/svc\"]\n", advice: "Dockerfile:2: the app reads its settings in its working directory, so add this line after it: COPY lastcall.yaml ./"},
	} {
		version := func(text string, mark byte) (lines string) {
			for line := range strings.Lines(text) {
				if line[0] == mark {
					lines += line[1:]
				} else if line[0] != '+' && line[0] != '-' {
					lines += line
				}
			}
			return lines
		}
		dir := t.TempDir()
		if err := (change.Files{"Dockerfile": version(c.dockerfile, '-'), ".dockerignore": version(c.ignore, '-')}).Write(dir); err != nil {
			t.Fatal(err)
		}
		set, image := change.New(dir), deploy.Read(t.Context(), deploy.Service{Dir: dir, Names: []string{"svc"}, Main: "."}).Builders[0]
		advice, err := image.Mend(set, deploy.Needs{Go: "1.26.0", Library: "third_party/lastcall", Settings: "lastcall.yaml"})
		if got := strings.Join(advice, "\n"); err != nil || (got == "") != (c.advice == "") || !strings.HasPrefix(got, c.advice) {
			t.Errorf("got the advice %q, %v; want %q", got, err, c.advice)
		}
		for name, want := range map[string]string{"Dockerfile": c.dockerfile, ".dockerignore": c.ignore} {
			if got, _, _ := set.Read(name); got != version(want, '+') {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		}
	}
}
