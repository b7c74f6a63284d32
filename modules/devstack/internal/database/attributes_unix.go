//go:build unix

package database

import "syscall"

// attributes keep a Ctrl-C from the server, which has to outlast the service's stop.
func attributes(asNobody bool) *syscall.SysProcAttr {
	a := &syscall.SysProcAttr{Setpgid: true}
	if asNobody {
		a.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return a
}
