package realserver

import (
	"context"
	"io"
	"os"
	"path/filepath"
)

// fetchJars puts the dependencies of a Maven project into dir/libs.
func fetchJars(ctx context.Context, out io.Writer, dir string, project []byte, flags ...string) error {
	if err := need(ctx, out, []string{"mvn"}, "maven"); err != nil {
		return err
	}
	pom := filepath.Join(dir, "pom.xml")
	if err := os.WriteFile(pom, project, 0o644); err != nil {
		return err
	}
	return run(ctx, out, append([]string{
		"mvn", "--batch-mode", "--no-transfer-progress", "--file", pom, "-DincludeScope=runtime", "-DoutputDirectory=libs", "-Dsilent=true",
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
	}, flags...)...)
}

func (s *Server) java(classPath string) []string { return Java(s.dir, classPath) }

// Java is the start of a command line for a small JVM that starts quickly, and
// keeps its temporary files in dir.
func Java(dir, classPath string) []string {
	return []string{
		program("java"), "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + dir, "-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-cp", classPath,
	}
}
