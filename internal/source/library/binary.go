package library

import (
	"bytes"
	"os"
)

// A Program is the set of the library's functions that a binary can call. The linker keeps the names of only those.
type Program map[string]bool

// ReadProgram reads a binary.
func ReadProgram(binary string) (Program, error) {
	code, err := os.ReadFile(binary)
	p := Program{}
	for rest := range bytes.SplitSeq(code, []byte(Module+"/")) {
		const longest = 200
		if name, _, ends := bytes.Cut(rest[:min(len(rest), longest)], []byte{0}); ends {
			p[string(name)] = true
		}
	}
	return p, err
}

// Calls takes a name such as "lifecycle.Module".
func (p Program) Calls(function string) bool { return p[function] }
