package realserver

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

// Spring is Spring Boot with Spring Cloud LoadBalancer and Nacos discovery.
const Spring Kind = "spring"

// Dubbo is Dubbo with its two registries, and the stubs of stock.proto.
const Dubbo Kind = "dubbo"

// Callers lists the sets of jars that tests build Java applications on. They
// are installed and enabled as servers are, but only a test runs them.
func Callers() []Kind { return []Kind{Spring, Dubbo} }

// springDir must change with spring-pom.xml, or a cache keeps the old jars.
const springDir = "spring-boot-3.5.16-alibaba-2025.0.0.0-web"

//go:embed spring-pom.xml
var springPOM []byte

func fetchSpring(ctx context.Context, out io.Writer, dir string) error {
	return fetchJars(ctx, out, dir, springPOM)
}

// dubboDir must change with dubbo-pom.xml and stock.proto.
const dubboDir = "dubbo-3.3.6-stock-1"

var (
	//go:embed dubbo-pom.xml
	dubboPOM []byte
	//go:embed stock.proto
	stockProto []byte
)

func fetchDubbo(ctx context.Context, out io.Writer, dir string) error {
	at := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(os.Mkdir(at("proto"), 0o755), os.WriteFile(at("proto/stock.proto"), stockProto, 0o644)); err != nil {
		return err
	}
	if err := fetchJars(ctx, out, dir, dubboPOM, "dubbo:compile"); err != nil {
		return err
	}
	stubs, _ := filepath.Glob(at("stubs/com/example/shop/*.java")) // The pattern is well formed.
	if err := run(ctx, out, append([]string{"javac", "-proc:none", "-cp", at("libs/*"), "-d", at("classes")}, stubs...)...); err != nil {
		return err
	}
	return run(ctx, out, "jar", "--create", "--file", at("libs/stock.jar"), "-C", at("classes"), ".")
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
