package accelerator

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/link"
	"accelproxy/internal/replica"
	"accelproxy/priority"
)

const (
	// attachedPrefix starts the names of the files of all databases but the first.
	attachedPrefix = "database_"
	reopenEvery    = 2 * time.Second
)

var (
	notAccelerated = unavailable("this database is not accelerated")
	released       = unavailable("the database is released, so that it can be dropped, renamed or copied")
)

// host is the link.Node that serves all of a node's databases, from one DuckDB and one queue.
type host struct {
	replica.Accelerator
	dir    string
	open   OpenKeeper
	logger *slog.Logger
	orders chan configuration
	// told is closed once the first configuration has named the databases.
	told  chan struct{}
	queue atomic.Pointer[priority.Queue]
	// serving holds a *replicated for each key.
	serving sync.Map

	// These belong to run.
	root   *duck.DB
	memory *Memory
	files  map[string]*duck.DB
	opened map[string]link.Database
}

type configuration struct {
	databases []link.Database
	done      chan struct{}
}

func newHost(dir string, open OpenKeeper, logger *slog.Logger) *host {
	h := &host{dir: dir, open: open, logger: logger, orders: make(chan configuration), told: make(chan struct{}),
		opened: map[string]link.Database{}}
	h.Accelerator = h.Database("")
	return h
}

// Database implements link.Databases.
func (h *host) Database(key string) replica.Accelerator { return database{h, key} }

func (h *host) find(key string) *replicated {
	if found, ok := h.serving.Load(key); ok {
		return found.(*replicated)
	}
	return notAccelerated
}

// Ping implements link.Node.
func (h *host) Ping(context.Context) (load int, err error) {
	if queue := h.queue.Load(); queue != nil {
		load = loadOf(queue)
	}
	return load, nil
}

// Configure implements link.Configurable.
func (h *host) Configure(ctx context.Context, databases []link.Database) error {
	order := configuration{databases, make(chan struct{})}
	select {
	case h.orders <- order:
		<-order.done
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// run follows the configurations until ctx ends, or DuckDB can no longer be trusted.
func (h *host) run(ctx context.Context, db *duck.DB, queue *priority.Queue, memory *Memory) (err error) {
	h.root, h.memory, h.files = db, memory, map[string]*duck.DB{"": db}
	h.queue.Store(queue)
	tell := sync.OnceFunc(func() { close(h.told) })
	retry := time.NewTicker(reopenEvery)
	defer retry.Stop()
	var wanted []link.Database
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case err = <-db.Fatal():
		case <-retry.C:
			err = h.openAll(ctx, wanted)
		case order := <-h.orders:
			wanted = order.databases
			h.closeOthers(wanted)
			tell()
			err = errors.Join(h.discardOthers(wanted), h.openAll(ctx, wanted))
			close(order.done)
		}
	}
	return err
}

// closeOthers stops what is no longer wanted as it is, and has callers wait for what is about to start.
func (h *host) closeOthers(wanted []link.Database) {
	for key, was := range h.opened {
		if !slices.ContainsFunc(wanted, func(d link.Database) bool { return d.Key == key && d.Name == was.Name && !d.Released }) {
			h.find(key).close()
			h.serving.Delete(key)
			delete(h.opened, key)
		}
	}
	for _, d := range wanted {
		if now := h.find(d.Key); d.Released {
			h.serving.Store(d.Key, released)
		} else if now == released || now == notAccelerated {
			h.serving.Store(d.Key, newReplicated())
		}
	}
}

// openAll fails only if DuckDB has. Any other fault costs its own database, until a later try.
func (h *host) openAll(ctx context.Context, wanted []link.Database) error {
	for _, d := range wanted {
		was, open := h.opened[d.Key]
		var err error
		switch {
		case d.Released:
		case !open:
			err = h.start(ctx, d, len(wanted))
		case !slices.Equal(was.Tables, d.Tables):
			if _, err = h.Database(d.Key).Control(ctx, replica.Command{Action: replica.ConfigureTables, Patterns: d.Tables}); err == nil {
				h.opened[d.Key] = d
			}
		}
		if duck.IsCorrupt(err) || duck.IsFatal(err) {
			return err
		}
	}
	return nil
}

func (h *host) start(ctx context.Context, d link.Database, among int) (err error) {
	r := h.find(d.Key)
	earlier := r.problem
	if earlier != "" {
		r = newReplicated()
	}
	defer func() {
		if err != nil {
			if r.problem = err.Error(); r.problem != earlier {
				h.logger.Error("cannot start replication", "database", d.Name, "error", err)
			}
		}
		close(r.settled)
		h.serving.Store(d.Key, r)
	}()
	db, err := h.file(d.Key)
	if err != nil {
		return err
	}
	keeper, stop, err := h.open(ctx, Copy{Database: d, DB: db, Queue: h.queue.Load(), Among: among})
	if err != nil {
		return err
	}
	if r.engine, err = NewEngine(ctx, db, keeper, h.queue.Load(), h.memory); err != nil {
		stop()
		return err
	}
	r.stop, h.opened[d.Key] = stop, d
	return nil
}

func (h *host) file(key string) (db *duck.DB, err error) {
	if db = h.files[key]; db != nil {
		return db, nil
	}
	path := filepath.Join(h.dir, attachedPrefix+key+".duckdb")
	if db, err = h.root.Attach(attachedPrefix+key, path); err != nil {
		h.logger.Warn("a database's copy cannot be opened, and will be loaded again", "error", err)
		_, _ = os.Remove(path), os.Remove(path+".wal")
		db, err = h.root.Attach(attachedPrefix+key, path)
	}
	if err == nil {
		h.files[key] = db
	}
	return db, err
}

// discardOthers removes the rows of databases that are no longer accelerated, also if that came about while no node ran.
func (h *host) discardOthers(wanted []link.Database) (err error) {
	unwanted := func(key string) bool {
		return !slices.ContainsFunc(wanted, func(d link.Database) bool { return d.Key == key })
	}
	for key, db := range h.files {
		switch {
		case !unwanted(key):
		case key == "":
			err = errors.Join(err, db.Clear())
		default:
			err = errors.Join(err, h.root.Detach(db))
			delete(h.files, key)
		}
	}
	files, _ := os.ReadDir(h.dir)
	for _, file := range files {
		name, attached := strings.CutPrefix(file.Name(), attachedPrefix)
		if key, _, _ := strings.Cut(name, "."); attached && unwanted(key) {
			_ = os.RemoveAll(filepath.Join(h.dir, file.Name()))
		}
	}
	return err
}

// close comes after run, and after the last snapshot has ended.
func (h *host) close() { h.closeOthers(nil) }
