//go:build unix

package process

import (
	"os"
	"syscall"
)

func signalGroup(leader *os.Process, sig os.Signal) {
	_ = syscall.Kill(-leader.Pid, sig.(syscall.Signal)) // fails only if the group is empty
}
