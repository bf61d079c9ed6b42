package supervisor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"accelproxy/accelerator/link"
)

const (
	// niceness keeps the relay ahead of DuckDB, yet lets the node keep up beside a busy source.
	niceness = 8
	// stopWithin is how long a node may take to close its files. Killing it loses nothing.
	stopWithin = 5 * time.Second
	pingEvery  = 500 * time.Millisecond
	// tunables let each thread keep more small freed blocks, of which DuckDB's planner makes thousands for a
	// statement. Only glibc reads them, and an operator's own come later, so they win.
	tunables = "GLIBC_TUNABLES=glibc.malloc.tcache_count=1024:glibc.malloc.mxfast=0"
)

// process is one run of the node.
type process struct {
	command *exec.Cmd
	socket  net.Conn
	client  *link.Client
	// lastWords is the child's standard output: the error with which it ended.
	lastWords bytes.Buffer
}

func launch(args []string, input []byte) (*process, error) {
	executable, err := self()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p := &process{socket: ours, command: &exec.Cmd{
		Path: executable, Args: append([]string{os.Args[0]}, args...), SysProcAttr: attributes(),
		Env:   append([]string{tunables}, os.Environ()...),
		Stdin: bytes.NewReader(input), Stderr: os.Stderr, ExtraFiles: []*os.File{theirs},
	}}
	p.command.Stdout = &p.lastWords
	unused := make(chan net.Conn, 1)
	unused <- ours
	close(unused)
	p.client, err = link.Dial("node", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if conn, ok := <-unused; ok {
				return conn, nil
			}
			return nil, errors.New("the node has ended")
		}))
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	if err := p.command.Start(); err != nil {
		p.disconnect()
		return nil, err
	}
	lower(p.command.Process.Pid)
	return p, nil
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	file, theirs := os.NewFile(uintptr(pair[0]), "node"), os.NewFile(uintptr(pair[1]), "supervisor")
	defer file.Close()
	if ours, err = net.FileConn(file); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

func (p *process) disconnect() {
	p.client.Close()
	_ = p.socket.Close()
}

// supervise returns once the process has ended, and says why it did.
func (p *process) supervise(ctx context.Context, patience time.Duration) error {
	verdict := p.client.Watch(ctx, min(pingEvery, patience/4), patience, func(int) {})
	// Losing the socket tells the child to stop.
	p.disconnect()
	grace := stopWithin
	if errors.Is(verdict, link.ErrSilent) {
		grace = 0
	}
	kill := time.AfterFunc(grace, func() { _ = p.command.Process.Kill() })
	ended := p.command.Wait()
	if !kill.Stop() || ended == nil {
		return verdict
	}
	if words := strings.TrimSpace(p.lastWords.String()); words != "" {
		ended = errors.New(words)
	}
	if crashed(p.command.ProcessState) {
		return fmt.Errorf("%w: %w", ErrCrashed, ended)
	}
	return ended
}

// crashed leaves out an orderly failure, and a kill by an operator or for want of memory.
func crashed(ended *os.ProcessState) bool {
	status, _ := ended.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return status.Signal() != syscall.SIGKILL && status.Signal() != syscall.SIGTERM
	}
	return status.ExitStatus() == exitCrashed
}
