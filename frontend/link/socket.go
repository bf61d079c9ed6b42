package link

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// errNotReady is a temporary net.Error, which crypto/tls passes up without giving up on the connection.
var errNotReady = os.ErrDeadlineExceeded

// socket is a net.Conn that stops blocking once it is watched.
type socket struct {
	net.Conn
	watched bool
	fd      int
	// readable and full remember the edges that the loop has reported.
	readable, full, hangUp bool
	// sealed holds TLS records: crypto/tls cannot resume a partial write.
	sealed Buffer
}

func (s *socket) Read(p []byte) (int, error) {
	if !s.watched {
		return s.Conn.Read(p)
	}
	for s.readable {
		n, errno := receive(s.fd, p)
		switch {
		case errno == unix.EINTR:
		case errno == unix.EAGAIN:
			s.readable = false
		case errno != 0:
			return 0, errno
		case n == 0:
			return 0, io.EOF
		default:
			// A short read has emptied the socket, so the call that would say so is saved.
			s.readable = n == len(p) || s.hangUp
			return n, nil
		}
	}
	return 0, errNotReady
}

func (s *socket) Write(p []byte) (int, error) {
	if !s.watched {
		return s.Conn.Write(p)
	}
	s.sealed.Append(p)
	return len(p), nil
}

func (s *socket) SetWriteDeadline(t time.Time) error {
	if s.watched {
		return nil
	}
	return s.Conn.SetWriteDeadline(t)
}

func (s *socket) drain(queue *Buffer) error {
	for queue.Len() > 0 && !s.full {
		switch n, errno := send(s.fd, queue.Bytes()); errno {
		case 0:
			queue.Discard(n)
		case unix.EAGAIN:
			s.full = true
		case unix.EINTR:
		default:
			return errno
		}
	}
	return nil
}

func (s *socket) raw() (syscall.RawConn, error) {
	conn, ok := s.Conn.(syscall.Conn)
	if !ok {
		return nil, unix.ENOTSOCK
	}
	return conn.SyscallConn()
}
