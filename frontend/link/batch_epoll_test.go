//go:build linux && !portable

package link

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// watched returns a link that no running loop serves, and the other end of its socket. The link writes again at
// each signal if it retries.
func watched(t *testing.T, loop *Loop, lock *sync.Mutex, retries bool) (*Link, net.Conn) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	require.NoError(t, err)
	file := os.NewFile(uintptr(fds[1]), "peer")
	defer file.Close()
	peer, err := net.FileConn(file)
	require.NoError(t, err)
	l := &Link{socket: socket{watched: true, fd: fds[0]}, lock: lock, watch: watch{loop: loop}, ready: func() {}}
	if retries {
		l.ready = l.Flush
	}
	t.Cleanup(func() { l.Close(); _ = peer.Close() })
	return l, peer
}

func stoppedLoop(t *testing.T) *Loop {
	loop := &Loop{epoll: -1}
	loop.batch.open()
	t.Cleanup(loop.batch.close)
	return loop
}

func say(l *Link, text string) {
	l.Out.Append([]byte(text))
	l.Flush()
}

func heard(t *testing.T, l *Link, peer net.Conn) string {
	l.CloseWrite()
	data, err := io.ReadAll(peer)
	require.NoError(t, err)
	return string(data)
}

func TestBatchGivesEachPeerItsOwnBytes(t *testing.T) {
	loop := stoppedLoop(t)
	links, peers := make([]*Link, batchSize+5), make([]net.Conn, batchSize+5)
	loop.batch.gather(func() {
		for i := range links {
			links[i], peers[i] = watched(t, loop, new(sync.Mutex), false)
			say(links[i], fmt.Sprint("to ", i))
			require.Positive(t, links[i].Backlog())
		}
	})
	for i, l := range links {
		require.Equal(t, fmt.Sprint("to ", i), heard(t, l, peers[i]))
	}
}

func TestBatchLosesNothingThatItCannotWrite(t *testing.T) {
	for name, loop := range map[string]*Loop{"with io_submit": stoppedLoop(t), "without": {epoll: -1}} {
		t.Run(name, func(t *testing.T) {
			var shared sync.Mutex
			first, firstPeer := watched(t, loop, &shared, true)
			second, secondPeer := watched(t, loop, &shared, true)
			closed, closedPeer := watched(t, loop, new(sync.Mutex), true)
			deserted, desertedPeer := watched(t, loop, new(sync.Mutex), true)
			narrow, narrowPeer := watched(t, loop, new(sync.Mutex), true)
			require.NoError(t, desertedPeer.Close())
			require.NoError(t, unix.SetsockoptInt(narrow.socket.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 1))
			long := bytes.Repeat([]byte("0123456"), batchBytes/7)
			loop.batch.gather(func() {
				say(first, "a")
				say(first, "b")
				say(second, "c")
				say(deserted, "d")
				say(narrow, string(long))
				say(closed, "last word")
				closed.Close()
			})
			require.Equal(t, "ab", heard(t, first, firstPeer))
			require.Equal(t, "c", heard(t, second, secondPeer))
			require.Equal(t, "last word", heard(t, closed, closedPeer))
			require.True(t, deserted.Broken)
			rest := string(narrow.Out.Bytes())
			require.NotEmpty(t, rest)
			require.Equal(t, string(long), heard(t, narrow, narrowPeer)+rest)
		})
	}
}
