//go:build !unix

package process

import (
	"os"
	"syscall"
)

// attributes leaves the child on the parent's console. Windows cannot forward
// a Ctrl-C, so the child has to get it from there.
func attributes() *syscall.SysProcAttr { return nil }

func signalGroup(leader *os.Process, sig os.Signal) { _ = leader.Signal(sig) }
