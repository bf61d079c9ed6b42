//go:build !linux || portable

package link

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

// Loop gives each link two goroutines that wait in Go's own poller.
type Loop struct{ running sync.WaitGroup }

// NewLoop starts a loop.
func NewLoop() (*Loop, error) { return &Loop{}, nil }

// Close ends the loop. Its links must be closed first.
func (p *Loop) Close() { p.running.Wait() }

func (p *Loop) add(l *Link) error {
	raw, err := l.socket.raw()
	if err != nil {
		return err
	}
	if err := raw.Control(func(fd uintptr) { l.socket.fd = int(fd) }); err != nil {
		return err
	}
	l.socket.watched, l.watch.loop = true, p
	// A callback that returns false is called again at each event, until the socket closes.
	p.running.Go(func() { _ = raw.Read(func(uintptr) bool { l.signal(true, false, true); return false }) })
	p.running.Go(func() { _ = raw.Write(func(uintptr) bool { l.signal(false, true, true); return false }) })
	return nil
}

type watch struct{ loop *Loop }

func (w *watch) awaitRoom(int, bool) {}

func (w *watch) postpone(*Link) bool { return false }

func (w *watch) again(l *Link) { w.loop.running.Go(func() { l.signal(false, false, false) }) }

// close does not wait, because closing waits for the callbacks, and they for the caller's lock.
func (w *watch) close(l *Link) { w.loop.running.Go(func() { _ = l.socket.Close() }) }

func receive(fd int, p []byte) (int, unix.Errno) { return outcome(unix.Read(fd, p)) }

func send(fd int, p []byte) (int, unix.Errno) { return outcome(unix.Write(fd, p)) }

func outcome(n int, err error) (int, unix.Errno) {
	errno, _ := errors.AsType[unix.Errno](err)
	return n, errno
}
