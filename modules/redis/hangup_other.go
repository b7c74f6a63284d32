//go:build !linux

package redis

import "net"

// hungUp cannot tell on this system.
func hungUp(net.Conn) bool { return false }
