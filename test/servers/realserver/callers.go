package realserver

import (
	"context"
	_ "embed"
	"io"
	"path/filepath"
	"testing"
)

// Spring is Spring Boot with Spring Cloud LoadBalancer and Nacos discovery.
const Spring Kind = "spring"

// Callers lists the sets of jars that tests build Java applications on. They
// are installed and enabled as servers are, but only a test runs them.
func Callers() []Kind { return []Kind{Spring} }

// springDir must change with spring-pom.xml, or a cache keeps the old jars.
const springDir = "spring-boot-3.5.16-alibaba-2025.0.0.0"

//go:embed spring-pom.xml
var springPOM []byte

func fetchSpring(ctx context.Context, out io.Writer, dir string) error {
	return fetchJars(ctx, out, dir, springPOM)
}

// ClassPath returns the jars of one of the [Callers]. It skips the test unless
// that caller is enabled, and fails it if the jars are missing.
func ClassPath(t testing.TB, caller Kind) string {
	t.Helper()
	if !caller.Enabled() {
		t.Skipf("needs Java and the jars of a real %s caller; %s", caller, howToEnable)
	}
	r, err := recipeFor(caller)
	if err != nil {
		t.Fatal(err)
	}
	if err := r.installed(); err != nil {
		t.Fatal(notInstalled(caller, err))
	}
	return filepath.Join(cache(r.cached), "libs", "*")
}
