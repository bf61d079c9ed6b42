package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"accelproxy/accelerator/link"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
)

const (
	defaultPatience = 8 * time.Second
	// A node that has run for steadyAfter starts with a clean record.
	steadyAfter = time.Minute
	// crashesToDiscard early crashes in a row are blamed on the copy.
	crashesToDiscard = 3
	// drainGrace is how long a query may go on before the source answers it instead. No node serves new ones meanwhile.
	drainGrace = time.Second
)

// Config says how to run the node.
type Config struct {
	// DataDir has been locked by the caller.
	DataDir string
	// Databases are those to copy at first.
	Databases []link.Database
	// Args make this executable call Child.
	Args []string
	// Patience is how long the node may be silent before it is killed. Zero is 8 s.
	Patience time.Duration
	Logger   *slog.Logger
}

// CopyDir is the part of a data folder that holds DuckDB's files. It can be deleted while no node runs.
func CopyDir(dataDir string) string { return filepath.Join(dataDir, "node") }

// Supervisor is a link.Node that is restarted whenever it ends.
type Supervisor struct {
	// Accelerator is the first database's.
	replica.Accelerator
	config    Config
	input     []byte
	databases atomic.Pointer[[]link.Database]
	telling   sync.Mutex
	state     atomic.Pointer[state]
	stop      context.CancelFunc
	done      chan struct{}
}

// state is the running node, or why there is none.
type state struct {
	client *link.Client
	pid    int
	err    error
}

// Start launches the node, and does not wait for it. The child gets input as JSON through a pipe,
// so it may hold secrets.
func Start[T any](config Config, input T) (*Supervisor, error) {
	config.Patience = cmp.Or(config.Patience, defaultPatience)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	encoded, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Supervisor{config: config, input: encoded, stop: stop, done: make(chan struct{})}
	s.Accelerator = s.For("")
	s.databases.Store(&config.Databases)
	launched := make(chan struct{})
	go s.run(ctx, sync.OnceFunc(func() { close(launched) }))
	<-launched
	return s, nil
}

// Drain returns when the node can be stopped without failing a query, or ctx ends. New queries must go elsewhere by then.
func (s *Supervisor) Drain(ctx context.Context) {
	if now := s.state.Load(); now.err == nil {
		now.client.Drain(ctx, drainGrace, s.config.DataDir)
	}
}

// Close stops the node.
func (s *Supervisor) Close() {
	s.stop()
	<-s.done
}

// PID is the node's process id, or zero while there is none.
func (s *Supervisor) PID() int { return s.state.Load().pid }

func (s *Supervisor) run(ctx context.Context, launched func()) {
	defer close(s.done)
	// Linux kills the child when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pause := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, MaxInterval: 5 * time.Second}
	for crashes := 0; ; {
		began := time.Now()
		p, err := launch(s.config.Args, s.input)
		if err == nil {
			s.state.Store(&state{client: p.client, pid: p.command.Process.Pid})
			go s.tell()
			launched()
			err = p.supervise(ctx, s.config.Patience)
		}
		s.state.Store(&state{err: fmt.Errorf("the node is restarting: %w", err)})
		launched()
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > steadyAfter {
			crashes = 0
			pause.Reset()
		}
		s.config.Logger.Error("the node ended and will restart", "error", err)
		if errors.Is(err, ErrCrashed) {
			crashes++
		}
		if crashes == crashesToDiscard {
			crashes = 0
			s.config.Logger.Warn("the node keeps crashing: discarding its copy", "error", os.RemoveAll(CopyDir(s.config.DataDir)))
		}
		if !background.Sleep(ctx, pause.NextBackOff()) {
			return
		}
	}
}

// Ping implements link.Node.
func (s *Supervisor) Ping(ctx context.Context) (int, error) {
	now := s.state.Load()
	if now.err != nil {
		return 0, now.err
	}
	return now.client.Ping(ctx)
}
