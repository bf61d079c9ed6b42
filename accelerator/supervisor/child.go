package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

const (
	socketFile = 3
	// exitCrashed is also the status with which Go ends after a panic or a fault in C.
	exitFailed, exitCrashed = 1, 2
)

// ErrCrashed marks an end that the copy may have caused. After several in a row, the copy is discarded.
var ErrCrashed = errors.New("the node crashed")

// Child is the whole life of the child process, and never returns. run gets Start's input and a listener with
// one connection, from the supervisor. ctx ends with that connection.
func Child[T any](run func(ctx context.Context, input T, supervisor net.Listener) error) {
	err := child(run)
	if err == nil {
		os.Exit(0)
	}
	fmt.Println(err)
	if errors.Is(err, ErrCrashed) {
		os.Exit(exitCrashed)
	}
	os.Exit(exitFailed)
}

func child[T any](run func(context.Context, T, net.Listener) error) error {
	// On Linux, ps and top would call this process "exe".
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0)
	// When memory runs out, Linux should end this process, and neither the proxy nor a source on the same machine.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("900"), 0)
	file := os.NewFile(socketFile, "supervisor")
	conn, err := net.FileConn(file)
	if err != nil {
		return fmt.Errorf("only accelproxy itself runs this command: %w", err)
	}
	_ = file.Close()
	var input T
	if err := json.NewDecoder(os.Stdin).Decode(&input); err != nil {
		return fmt.Errorf("reading the node's configuration: %w", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, func() {
		time.Sleep(stopWithin)
		os.Exit(exitFailed)
	})
	listener := &soleListener{address: conn.LocalAddr(), conns: make(chan net.Conn, 1)}
	listener.conns <- &watchedConn{conn, stop}
	return run(ctx, input, listener)
}

type soleListener struct {
	address net.Addr
	conns   chan net.Conn
	once    sync.Once
}

func (l *soleListener) Addr() net.Addr { return l.address }

func (l *soleListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *soleListener) Close() error {
	l.once.Do(func() { close(l.conns) })
	return nil
}

type watchedConn struct {
	net.Conn
	closed func()
}

func (c *watchedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
