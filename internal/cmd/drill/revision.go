package drill

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// export writes a revision of dir's repository below scratch, and returns where dir is in it. The repository is only read.
func export(ctx context.Context, dir, revision, scratch string) (string, error) {
	git := func(args ...string) (string, error) {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(scratch, "index"))
		out, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("--from %s: git %s: %w: %s", revision, args[0], err, bytes.TrimSpace(stderr.Bytes()))
		}
		return strings.TrimRight(string(out), "\r\n"), nil
	}
	within, err := git("rev-parse", "--show-prefix")
	if err != nil {
		return "", err
	}
	if dir, err = git("rev-parse", "--show-toplevel"); err != nil {
		return "", err
	}
	if _, err := git("read-tree", "--end-of-options", revision); err != nil {
		return "", err
	}
	tree := filepath.Join(scratch, "tree")
	if _, err := git("checkout-index", "--all", "--prefix="+tree+"/"); err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(tree, within)); err != nil {
		return "", fmt.Errorf("--from %s: that revision has no %s", revision, within)
	}
	return filepath.Join(tree, within), nil
}
