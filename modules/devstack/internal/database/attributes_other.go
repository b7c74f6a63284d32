//go:build !unix

package database

import "syscall"

func attributes(bool) *syscall.SysProcAttr { return nil }
