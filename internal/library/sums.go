package library

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// SumFile lists the files of a copy as they were written, in sha256sum's form.
const SumFile = "SHA256SUMS"

// Sum ignores line ends, which git may have changed.
func Sum(data []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))))
}

func (f Files) sums() (text []byte) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		text = fmt.Appendf(text, "%s  %s\n", Sum(f[name]), name)
	}
	return text
}

// ReadSums returns the sums in a copy's SumFile, by file.
func ReadSums(dir fs.FS) (map[string]string, error) {
	text, err := fs.ReadFile(dir, SumFile)
	if err != nil {
		return nil, err
	}
	sums := map[string]string{}
	for line := range strings.Lines(string(text)) {
		switch fields := strings.Fields(line); {
		case len(fields) == 2 && fs.ValidPath(fields[1]):
			sums[fields[1]] = fields[0]
		case len(fields) > 0:
			return nil, fmt.Errorf("%s has a line that is no checksum and path: %.80q", SumFile, line)
		}
	}
	return sums, nil
}
