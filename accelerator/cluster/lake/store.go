package lake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"accelproxy/accelerator/cluster/iceberg"
	"accelproxy/accelerator/cluster/warehouse"
	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/store"
	"accelproxy/incremental/table"
	"accelproxy/internal/background"
	"accelproxy/internal/trino"
)

// leastMemory lets DuckDB write a file for each bucket at once.
const leastMemory = 512 << 20

// Parts are the servers of a cluster.
type Parts struct {
	Trino     *trino.Client
	Catalog   *iceberg.Catalog
	Warehouse warehouse.Warehouse
}

// Config is what a Store works with.
type Config struct {
	Parts
	// Dir holds the state, and files on their way to the warehouse.
	Dir string
	// Buckets is how many a new table's rows are hashed into.
	Buckets int
	// Memory is for writing and merging files.
	Memory int64
	// Owner names the copy, so that teardown finds it without Dir.
	Owner  func(context.Context) (string, error)
	Logger *slog.Logger
}

// Store implements table.Remote.
type Store struct {
	Config
	state *state
	db    *duck.DB
	// run is in every name that this process makes, and serial counts those.
	run    string
	serial atomic.Int64
	// inherited has the files that the state named at Open.
	inherited map[string]bool
	// prepared is set while the namespace is known to exist. epoch counts the times that the catalog was doubted.
	prepared atomic.Bool
	epoch    atomic.Int64
	// A small merge never waits for a large one.
	smallMerges, largeMerges *semaphore.Weighted
	committed                chan struct{}
	stop                     func()

	// commits is held from reading current until its successor is saved and installed.
	commits sync.Mutex
	// mu guards what follows, and the counts of uses.
	mu      sync.Mutex
	current map[string]*version
	// heads are the versions that the tables' own names stand for in the catalog.
	heads map[string]*version
	// loaded names the tables whose first copy is over.
	loaded  map[string]bool
	garbage []garbage
}

// Open needs none of the Parts to be up.
func Open(config Config) (_ *Store, err error) {
	s := &Store{Config: config, run: fmt.Sprintf("%08x", rand.Uint32()), committed: make(chan struct{}, 1), stop: func() {},
		smallMerges: semaphore.NewWeighted(1), largeMerges: semaphore.NewWeighted(1), heads: map[string]*version{}, loaded: map[string]bool{}}
	if err := errors.Join(os.RemoveAll(s.workDir()), os.MkdirAll(s.workDir(), 0o700)); err != nil {
		return nil, err
	}
	if s.state, err = openState(filepath.Join(s.Dir, "state.db")); err != nil {
		return nil, err
	}
	if s.current, err = s.state.versions(s.newVersion); err == nil {
		err = s.openDuckDB()
	}
	if err != nil {
		return nil, errors.Join(err, s.state.Close())
	}
	saved, _ := s.Saved() // Whoever restores the tables meets the error.
	s.inherited = map[string]bool{}
	for name, v := range s.current {
		s.loaded[name] = saved[name] != nil
		for _, file := range v.needs() {
			s.inherited[file] = true
		}
	}
	s.stop = background.Start(context.Background(), s.compactLoop, s.expireLoop)
	return s, nil
}

func (s *Store) workDir() string { return filepath.Join(s.Dir, "work") }

func (s *Store) openDuckDB() (err error) {
	if s.db, err = duck.Open(duck.Options{Path: filepath.Join(s.workDir(), "work.duckdb"), MemoryLimit: max(s.Memory, leastMemory)}); err != nil {
		return err
	}
	// Overlays begin by reading a table that a store makes.
	prepared, err := store.New(s.db)
	if err == nil {
		prepared.Close()
		err = s.db.SetUp(func(conn *duck.Conn) error { return conn.Register(bucketFunction) })
	}
	if err != nil {
		s.db.Close()
	}
	return err
}

// Close comes after every transaction has ended. What has not expired yet goes at the next Open.
func (s *Store) Close() {
	s.stop()
	s.db.Close()
	_ = s.state.Close()
}

// newName is for a layer or a version of a table.
func (s *Store) newName(t table.Table) string {
	return t.Name + "_" + s.run + "_" + strconv.FormatInt(s.serial.Add(1), 10)
}

// Prepare makes the namespace, before anything is put there.
func (s *Store) Prepare(ctx context.Context) error {
	if s.prepared.Load() {
		return nil
	}
	owner, err := s.Owner(ctx)
	if err == nil {
		err = s.Catalog.Create(ctx, s.state.namespace, owner)
	}
	s.prepared.Store(err == nil)
	return unreachable(err)
}

func unreachable(err error) error {
	if err != nil && !errors.Is(err, table.ErrUnreachable) {
		return fmt.Errorf("%w: %w", table.ErrUnreachable, err)
	}
	return err
}

// Saved implements table.Store.
func (s *Store) Saved() (map[string][]byte, error) { return s.state.saved() }

// Tables implements table.Store.
func (s *Store) Tables() ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.current)), nil
}

// Size implements table.Store.
func (s *Store) Size(name string) (int64, error) { return s.Shape(name).Bytes, nil }

// Shape is how a table lies in the warehouse.
type Shape struct {
	Files int
	Bytes int64
	// Skew is the rows of the largest bucket, as a multiple of the mean.
	Skew float64
}

// Shape is zero for a table that is not there.
func (s *Store) Shape(name string) Shape {
	s.mu.Lock()
	v := s.current[name]
	s.mu.Unlock()
	if v == nil {
		return Shape{}
	}
	return v.shape()
}

// Count implements table.Remote.
func (s *Store) Count(ctx context.Context, name string) (int64, error) {
	view := s.View(name)
	defer view.Close()
	if err := view.Publish(ctx); err != nil {
		return 0, err
	}
	count, err := s.Trino.Value(ctx, "SELECT count(*) FROM "+view.Relation(name))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(count, 10, 64)
}
