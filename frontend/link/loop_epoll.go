//go:build linux && !portable

package link

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const readEvents = unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET

// reschedule is well under the 10 ms after which Go's monitor thread steps in against a goroutine that never
// yields, and then wakes every 20 µs for a while: more often than the loop itself.
const reschedule = 4 * time.Millisecond

// Loop serves many links from one goroutine.
type Loop struct {
	epoll, stop int
	done        chan struct{}
	stopped     bool
	batch       batch

	mu    sync.Mutex
	links map[int32]*Link
}

// NewLoop starts a loop.
func NewLoop() (*Loop, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	stop, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("eventfd", err), unix.Close(epoll))
	}
	p := &Loop{epoll: epoll, stop: stop, done: make(chan struct{}), links: map[int32]*Link{}}
	if err := p.control(unix.EPOLL_CTL_ADD, stop, unix.EPOLLIN); err != nil {
		return nil, errors.Join(err, unix.Close(epoll), unix.Close(stop))
	}
	p.batch.open()
	go p.run()
	return p, nil
}

// Close ends the loop. Its links must be closed first.
func (p *Loop) Close() {
	_, _ = unix.Write(p.stop, binary.NativeEndian.AppendUint64(nil, 1))
	<-p.done
	p.batch.close()
	_, _ = unix.Close(p.stop), unix.Close(p.epoll)
}

func (p *Loop) run() {
	defer close(p.done)
	events := make([]unix.EpollEvent, 2*batchSize) // A relay has two links.
	for scheduled := time.Now(); !p.stopped; {
		if time.Since(scheduled) > reschedule {
			runtime.Gosched()
			scheduled = time.Now()
		}
		switch n, _ := unix.EpollWait(p.epoll, events, -1); { // Only a signal can fail it, and then n is negative.
		case n == 1:
			p.serve(events[:n])
		case n > 1:
			p.batch.gather(func() { p.serve(events[:n]) })
		}
	}
}

func (p *Loop) serve(events []unix.EpollEvent) {
	for _, event := range events {
		p.stopped = p.stopped || int(event.Fd) == p.stop
		p.mu.Lock()
		l := p.links[event.Fd]
		p.mu.Unlock()
		if l != nil {
			hangUp := event.Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0
			l.signal(hangUp || event.Events&unix.EPOLLIN != 0, hangUp || event.Events&unix.EPOLLOUT != 0, hangUp)
		}
	}
}

func (p *Loop) control(op, fd int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)}))
}

// add takes the socket away from Go's own poller, which would otherwise wake for every message too.
func (p *Loop) add(l *Link) error {
	raw, err := l.socket.raw()
	if err != nil {
		return err
	}
	var fd int
	var failure error
	if err := raw.Control(func(old uintptr) { fd, failure = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) }); err != nil {
		return err
	}
	if failure != nil {
		return os.NewSyscallError("dup", failure)
	}
	_ = l.socket.Close()
	l.socket.fd, l.socket.watched, l.watch.loop = fd, true, p
	p.mu.Lock()
	p.links[int32(fd)] = l
	p.mu.Unlock()
	return p.control(unix.EPOLL_CTL_ADD, fd, readEvents)
}

type watch struct {
	loop    *Loop
	writing bool
}

// awaitRoom asks for write events only while they matter: a Unix socket raises one at each read by its peer.
func (w *watch) awaitRoom(fd int, want bool) {
	if w.writing != want {
		w.writing = want
		w.arm(fd)
	}
}

// postpone leaves a short write to the loop's batch, if one is being gathered.
func (w *watch) postpone(l *Link) bool {
	return !w.writing && l.Backlog() <= batchBytes && w.loop.batch.postpone(l)
}

// again relies on a fresh registration raising an event for a socket that is ready, as a writable one is.
func (w *watch) again(l *Link) {
	w.writing = true
	w.arm(l.socket.fd)
}

func (w *watch) arm(fd int) {
	events := uint32(readEvents)
	if w.writing {
		events |= unix.EPOLLOUT
	}
	_ = w.loop.control(unix.EPOLL_CTL_MOD, fd, events) // Changing a live registration cannot fail.
}

func (w *watch) close(l *Link) {
	w.loop.mu.Lock()
	delete(w.loop.links, int32(l.socket.fd))
	w.loop.mu.Unlock()
	_ = unix.Close(l.socket.fd)
	w.writing, l.socket.fd = false, -1
}

// receive and send never block, so the scheduler need not hear of them.
func receive(fd int, p []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), 0, 0, 0)
	return int(n), errno
}

func send(fd int, p []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}
