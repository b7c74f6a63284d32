package library

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/source/change"
)

// SumFile lists the files of a copy as they were written, in sha256sum's form.
const SumFile = "SHA256SUMS"

// Sum returns the checksum of a text with plain line ends.
func Sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func sums(files change.Files) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&text, "%s  %s\n", Sum(files[name]), name)
	}
	return text.String()
}

// ReadSums returns the sums of the copy that a set is in, by file. It is empty if there is no copy.
func ReadSums(dir *change.Set) (map[string]string, error) {
	text, _, err := dir.Read(SumFile)
	sums := map[string]string{}
	for line := range strings.Lines(text) {
		switch fields := strings.Fields(line); {
		case len(fields) == 2 && fs.ValidPath(fields[1]):
			sums[fields[1]] = fields[0]
		case len(fields) > 0:
			return nil, fmt.Errorf("%s has a line that is no checksum and path: %.80q", dir.Path(SumFile), line)
		}
	}
	return sums, err
}
