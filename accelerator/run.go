package accelerator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/gofrs/flock"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/link"
	"accelproxy/accelerator/supervisor"
	"accelproxy/internal/replica"
	"accelproxy/priority"
)

const spareProcessors = 8

const heapBallast = 32 << 20

// Config says where a node keeps its copy, and what it may use.
type Config struct {
	DataDir string
	// MemoryLimit is the whole node's, in bytes. With zero, DuckDB has half of the machine's memory.
	MemoryLimit int64
	// TempSpace bounds DuckDB's temporary files. Zero is a quarter of the disk's free space.
	TempSpace int64
	// Threads is the most threads that one query uses. Zero is one for each core.
	Threads int
	// QueueLength is the most queries that wait at one level. Zero is the default.
	QueueLength int
}

// Copy is where one database is replicated to.
type Copy struct {
	link.Database
	DB    *duck.DB
	Queue *priority.Queue
	// Among is how many databases share the node now.
	Among int
}

// OpenKeeper starts replication. The node calls stop before it closes the copy.
type OpenKeeper func(ctx context.Context, into Copy) (keeper replica.Keeper, stop func(), err error)

// Run is a node's life. It serves the listener until ctx ends or DuckDB can no longer be trusted.
func Run(ctx context.Context, config Config, listener net.Listener, open OpenKeeper, logger *slog.Logger) error {
	// Serving comes first: replaying DuckDB's log can take longer than the supervisor waits for a ping.
	node := newHost(supervisor.CopyDir(config.DataDir), open, logger)
	server := link.NewServer(node)
	defer server.Stop()
	go func() { _ = server.Serve(listener) }()

	// The node of a proxy that was just killed, or is being upgraded, may still hold the files.
	lock := flock.New(filepath.Join(config.DataDir, "node.lock"))
	if err := os.MkdirAll(config.DataDir, 0o700); err != nil {
		return err
	}
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("cannot lock the node's files: %w", err)
	}
	defer lock.Close()

	config.Threads = cmp.Or(config.Threads, runtime.GOMAXPROCS(0))
	memory := NewMemory(config.MemoryLimit)
	if config.MemoryLimit > 0 {
		// Go would otherwise let its garbage grow as large as what it holds.
		debug.SetMemoryLimit(config.MemoryLimit - memory.forDuckDB() + heapBallast)
	}
	db, err := openCopy(config, memory, logger)
	if err != nil {
		return err
	}
	defer db.Close()
	queue := priority.NewQueue(priority.Limits{Waiting: config.QueueLength})
	// Go collects whenever its heap has doubled, which is far too often for a tiny one. This is never touched.
	defer runtime.KeepAlive(make([]byte, heapBallast))
	// A preempted thread can sit on one of Go's processors for a long time, so there must be some to spare.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareProcessors)
	defer queue.Employ(config.Threads, func() priority.Worker { return db.NewWorker() })()
	db.OnRush(queue.Rest)
	defer node.close()
	defer server.Stop()
	return blame(config, node.run(ctx, db, queue, memory))
}

func openCopy(config Config, memory *Memory, logger *slog.Logger) (*duck.DB, error) {
	dir := supervisor.CopyDir(config.DataDir)
	open := func() (*duck.DB, error) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		space, err := defaultTempSpace(dir)
		if err != nil {
			return nil, err
		}
		return duck.Open(duck.Options{
			Path: filepath.Join(dir, "copy.duckdb"), MemoryLimit: memory.forDuckDB(), Threads: config.Threads, OwnWorkers: true,
			Settings: map[string]string{"max_temp_directory_size": fmt.Sprintf("%dB", cmp.Or(config.TempSpace, space))},
		})
	}
	db, err := open()
	if !duck.IsUnreadable(err) {
		return db, err
	}
	logger.Warn("the copy cannot be opened, and will be loaded again", "error", err)
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return open()
}

// blame discards a copy that is known to be damaged. One that DuckDB merely gave up on gets another start,
// and the supervisor discards it if that keeps happening.
func blame(config Config, err error) error {
	switch {
	case duck.IsCorrupt(err):
		return errors.Join(fmt.Errorf("the copy is damaged, and will be loaded again: %w", err),
			os.RemoveAll(supervisor.CopyDir(config.DataDir)))
	case duck.IsFatal(err):
		return fmt.Errorf("%w: %w", supervisor.ErrCrashed, err)
	}
	return err
}
