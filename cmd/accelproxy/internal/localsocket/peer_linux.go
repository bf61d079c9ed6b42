package localsocket

import (
	"cmp"
	"net"

	"golang.org/x/sys/unix"
)

// Listen binds a Name.
func Listen(name string) (net.Listener, error) { return net.Listen("unix", name) }

// peer is the account at the other end.
func peer(conn net.Conn) (user int, _ error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var credentials *unix.Ucred
	closed := raw.Control(func(fd uintptr) { credentials, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err = cmp.Or(closed, err); err != nil {
		return 0, err
	}
	return int(credentials.Uid), nil
}
