package library

import (
	"bytes"
	"os"
)

// Calls reports whether a program can call one of the library's functions, such
// as "lifecycle.Module". The linker keeps the names of only those that it can.
func Calls(binary, function string) (bool, error) {
	code, err := os.ReadFile(binary)
	return bytes.Contains(code, []byte(Path(function)+"\x00")), err
}
