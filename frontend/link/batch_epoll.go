//go:build linux && !portable

package link

import (
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// batchSize is the most writes in one system call.
	batchSize = 128
	// batchBytes is the most that a link postpones. Beyond it, copying costs more than the call.
	batchBytes = 8 << 10
	aioWrite   = 1
)

// aioRequest and aioResult are the kernel's struct iocb and struct io_event.
type aioRequest struct {
	tag, _         uint64
	operation, _   uint16
	fd             uint32
	buffer, length uint64
	_              [3]uint64
}

type aioResult struct {
	tag, _     uint64
	written, _ int64
}

// batch makes the writes of one iteration of a loop in one system call. Written one by one, each lets the process that
// it wakes take the loop's core. On a socket io_submit is synchronous, and unlike io_uring, containers allow it.
type batch struct {
	context uintptr

	mu        sync.Mutex
	gathering bool
	links     []*Link

	requests [batchSize]aioRequest
	pointers [batchSize]*aioRequest
	results  [batchSize]aioResult
}

// open can fail: the batch then writes nothing, and leaves each link to write for itself.
func (b *batch) open() {
	_, _, _ = unix.Syscall(unix.SYS_IO_SETUP, batchSize, uintptr(unsafe.Pointer(&b.context)), 0)
}

func (b *batch) close() { _, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, b.context, 0, 0) }

// gather runs work, and then makes the writes that were postponed meanwhile.
func (b *batch) gather(work func()) {
	b.setGathering(true)
	work()
	b.setGathering(false)
	for links := range slices.Chunk(b.links, batchSize) {
		if len(links) > 1 {
			b.write(links)
		}
		// Each link's own Flush sends whatever is left, and meets any error.
		for _, l := range links {
			l.signal(false, false, false)
		}
	}
	clear(b.links)
	b.links = b.links[:0]
}

func (b *batch) setGathering(on bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gathering = on
}

func (b *batch) postpone(l *Link) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gathering {
		b.links = append(b.links, l)
	}
	return b.gathering
}

// write passes over a link whose lock is taken, which may be by its other leg in this batch.
func (b *batch) write(links []*Link) {
	var locked [batchSize]*Link
	count := 0
	for _, l := range links {
		if !l.lock.TryLock() {
			continue
		}
		data := l.unsent().Bytes()
		if l.Broken || len(data) == 0 {
			l.lock.Unlock()
			continue
		}
		b.requests[count] = aioRequest{tag: uint64(count), operation: aioWrite, fd: uint32(l.socket.fd),
			buffer: uint64(uintptr(unsafe.Pointer(&data[0]))), length: uint64(len(data))}
		b.pointers[count], locked[count] = &b.requests[count], l
		count++
	}
	for _, result := range b.submit(count) {
		locked[result.tag].unsent().Discard(int(max(result.written, 0)))
	}
	for _, l := range locked[:count] {
		l.lock.Unlock()
	}
}

func (b *batch) submit(count int) []aioResult {
	taken, _, errno := unix.RawSyscall(unix.SYS_IO_SUBMIT, b.context, uintptr(count), uintptr(unsafe.Pointer(&b.pointers)))
	if errno != 0 {
		return nil
	}
	// A result that went unread would have its bytes sent twice. Only a signal can cut this call short.
	for read := uintptr(0); read < taken; {
		n, _, errno := unix.RawSyscall6(unix.SYS_IO_GETEVENTS, b.context, taken-read, taken-read, uintptr(unsafe.Pointer(&b.results[read])), 0, 0)
		if errno == 0 {
			read += n
		}
	}
	return b.results[:taken]
}
