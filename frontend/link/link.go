package link

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// Link is one leg of a relay. Once it is watched, every use needs the lock given to Watch.
type Link struct {
	// In holds what Fill has read, and Out what Flush has yet to write.
	In, Out Buffer
	// Ended is set once no more can be read, and Broken once no more can be written.
	Ended, Broken bool

	socket socket
	tls    *tls.Conn
	// buffered says that tls may hold records that the socket no longer shows.
	buffered bool
	closed   bool

	lock  *sync.Mutex
	ready func()
	watch watch
}

// New wraps a TCP or Unix connection.
func New(conn net.Conn) *Link { return &Link{socket: socket{Conn: conn}} }

// Conn is the blocking connection, for use before Watch.
func (l *Link) Conn() net.Conn {
	if l.tls != nil {
		return l.tls
	}
	return l.socket.Conn
}

// TLS is nil for a link in the clear.
func (l *Link) TLS() *tls.Conn { return l.tls }

// Peek waits for the first byte, before Watch, and leaves it to be read.
func (l *Link) Peek() (first byte, err error) {
	raw, err := l.socket.raw()
	if err != nil {
		return 0, err
	}
	var data [1]byte
	err = raw.Read(func(fd uintptr) bool {
		_, _, failure := unix.Recvfrom(int(fd), data[:], unix.MSG_PEEK)
		return !errors.Is(failure, unix.EAGAIN) // The next read reports any other failure.
	})
	return data[0], err
}

// Secure runs a handshake. side is tls.Client or tls.Server.
func (l *Link) Secure(ctx context.Context, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) error {
	l.tls = side(&l.socket, config)
	return l.tls.HandshakeContext(ctx)
}

// Watch hands the link to a loop, which calls ready under lock whenever Fill or Flush may get further.
// The caller holds lock.
func (l *Link) Watch(loop *Loop, lock *sync.Mutex, ready func()) error {
	l.lock, l.ready = lock, ready
	l.socket.readable, l.buffered = true, l.tls != nil
	return loop.add(l)
}

// signal passes on an event. After a hang-up, a short read no longer proves that nothing is left to learn.
func (l *Link) signal(readable, writable, hangUp bool) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.closed {
		return
	}
	s := &l.socket
	s.readable, s.full, s.hangUp = s.readable || readable, s.full && !writable, s.hangUp || hangUp
	l.ready()
}

// Readable reports whether Fill is worth a call.
func (l *Link) Readable() bool { return (l.socket.readable || l.buffered) && !l.Ended }

// Fill reads once into In, without blocking.
func (l *Link) Fill() {
	room := l.In.reserve(Chunk / 4)
	var n int
	var err error
	if l.tls == nil {
		n, err = l.socket.Read(room)
	} else {
		for err == nil && n < len(room) {
			var more int
			more, err = l.tls.Read(room[n:])
			n += more
		}
		l.buffered = err == nil
	}
	l.In.data = l.In.data[:len(l.In.data)+n]
	l.In.Discard(0)
	l.Ended = err != nil && !errors.Is(err, errNotReady)
}

// Backlog is the number of bytes that wait to be written.
func (l *Link) Backlog() int { return l.Out.Len() + l.socket.sealed.Len() }

// Flush writes as much of Out as the socket takes without blocking. A busy loop may do that at the end of its
// iteration instead, and then calls ready, which must Flush again.
func (l *Link) Flush() {
	if l.Backlog() == 0 {
		return
	}
	if l.tls != nil {
		_, err := l.tls.Write(l.Out.Bytes())
		l.Out.Discard(l.Out.Len())
		l.Broken = l.Broken || err != nil
	}
	queue := l.unsent()
	if !l.Broken && l.watch.postpone(l) {
		return
	}
	if l.Broken || l.socket.drain(queue) != nil {
		l.Broken = true
		queue.Discard(queue.Len())
	}
	l.watch.awaitRoom(l.socket.fd, queue.Len() > 0)
}

// unsent is the queue whose bytes go to the socket as they are.
func (l *Link) unsent() *Buffer {
	if l.tls != nil {
		return &l.socket.sealed
	}
	return &l.Out
}

// Yield has ready called again after the loop's other links have been served.
func (l *Link) Yield() { l.watch.again(l) }

// CloseWrite tells the peer that no more will come.
func (l *Link) CloseWrite() {
	if !l.Broken {
		l.Broken = true
		_ = unix.Shutdown(l.socket.fd, unix.SHUT_WR) // It fails only if the peer has gone, which Fill reports.
	}
}

// Close drops whatever the socket does not take at once.
func (l *Link) Close() {
	if l.closed {
		return
	}
	l.closed, l.Ended, l.Broken = true, true, true
	if !l.socket.watched {
		_ = l.socket.Close()
		return
	}
	_ = l.socket.drain(l.unsent()) // A last word may have been postponed.
	if l.tls != nil && l.Backlog() == 0 && l.tls.CloseWrite() == nil {
		_ = l.socket.drain(&l.socket.sealed) // A courtesy: OpenSSL complains of an end without notice.
	}
	l.watch.close(l)
}
