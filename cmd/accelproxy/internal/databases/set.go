// Package databases decides which of the source's databases are accelerated, as they come and go, and lets go of one
// that is about to be dropped, renamed or used as a template.
package databases

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"accelproxy/incremental/source"
	"accelproxy/internal/background"
	"accelproxy/internal/statefile"
)

const (
	// pollEvery is well within the 5 s that PostgreSQL waits for a database's other sessions to leave.
	pollEvery     = time.Second
	sourceTimeout = 5 * time.Second

	undefinedDatabase = "3D000"
)

// Database is one that is accelerated.
type Database struct {
	// Key outlasts a change of Name.
	Key, Name string
	// Released asks that no connection to it be held.
	Released bool
}

// Config is what a Set works with.
type Config struct {
	// Source is a URL, and Home the database in it.
	Source, Home string
	// Data is the data folder. Used says that it holds a copy, which is Home's unless it says otherwise.
	Data     string
	Used     bool
	Patterns Patterns
	// Apply hears of each change, and DropSlot of a database that is no longer accelerated.
	Apply    func(context.Context, []Database)
	DropSlot func(ctx context.Context, url string) error
	Logger   *slog.Logger
}

// Set is the accelerated databases.
type Set struct {
	config Config

	mu       sync.Mutex
	registry registry
	applied  []Database
	conn     *pgx.Conn
	stopped  bool
	locked   map[uint32]bool
	// releasedUntil is by OID.
	releasedUntil map[uint32]time.Time
	// complaint is the last that was logged.
	complaint string
	missing   []string
}

// Open needs no source: it starts from the databases that were accelerated last.
func Open(config Config) (*Set, error) {
	s := &Set{config: config, releasedUntil: map[uint32]time.Time{}}
	stored, err := statefile.Load[registry](s.path())
	if err != nil {
		return nil, fmt.Errorf("%w; without this file, a database that has been renamed loses its stored choices", err)
	}
	if stored.Entries == nil {
		stored.Entries = []entry{{Name: config.Home, Wanted: config.Used, Slot: config.Used}}
	}
	if len(config.Patterns) == 0 {
		stored = stored.only(config.Home)
	}
	s.store(stored)
	s.applied = s.wanted()
	return s, nil
}

func (s *Set) path() string { return filepath.Join(s.config.Data, registryFile) }

// Current lists the databases by name.
func (s *Set) Current() []Database {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.applied
}

func (s *Set) wanted() (databases []Database) {
	for _, e := range s.registry.Entries {
		if e.Wanted {
			released := e.Name != s.config.Home && (s.locked[e.OID] || time.Now().Before(s.releasedUntil[e.OID]))
			databases = append(databases, Database{e.Key, e.Name, released})
		}
	}
	return databases
}

func (s *Set) store(next registry) {
	if reflect.DeepEqual(next, s.registry) {
		return
	}
	s.registry = next
	if err := statefile.Save(s.path(), next); err != nil {
		s.config.Logger.Error("cannot store the list of databases", "error", err)
	}
}

// Run follows the catalog until ctx ends.
func (s *Set) Run(ctx context.Context) {
	for ctx.Err() == nil {
		s.mu.Lock()
		err := s.refresh(ctx)
		if err == nil {
			err = s.dropSlots(ctx)
		}
		s.complain(ctx, err)
		s.mu.Unlock()
		background.Sleep(ctx, pollEvery)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disconnect()
	s.stopped = true
}

func (s *Set) complain(ctx context.Context, err error) {
	if complaint := fmt.Sprint(err); complaint != s.complaint && ctx.Err() == nil {
		if s.complaint = complaint; err != nil {
			s.config.Logger.Warn("cannot follow the source's databases", "error", err)
		}
	}
}

// Choose replaces the patterns, and calls Apply even if nothing changes. If the source cannot be reached, the patterns
// take effect once it can.
func (s *Set) Choose(ctx context.Context, patterns Patterns) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.config.Patterns = patterns
	s.complain(ctx, s.refresh(ctx))
	s.config.Apply(ctx, s.applied)
}

func (s *Set) refresh(ctx context.Context) error {
	if s.stopped {
		return errors.New("the proxy is shutting down")
	}
	var missing []string
	if len(s.config.Patterns) == 0 {
		s.disconnect()
		s.store(s.registry.only(s.config.Home))
	} else if err := s.withConn(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		all, err := list(ctx, conn)
		if err != nil {
			return err
		}
		s.locked, missing = map[uint32]bool{}, s.config.Patterns.missing(all)
		for _, d := range all {
			s.locked[d.OID] = d.Locked
		}
		s.store(s.registry.follow(all, s.config.Patterns))
		return nil
	}); err != nil {
		return err
	}
	maps.DeleteFunc(s.releasedUntil, func(_ uint32, until time.Time) bool { return time.Now().After(until) })
	if wanted := s.wanted(); !slices.Equal(wanted, s.applied) {
		s.applied = wanted
		s.config.Apply(ctx, wanted)
	}
	if !slices.Equal(missing, s.missing) {
		if s.missing = missing; missing != nil {
			s.config.Logger.Warn("--databases names some that the source does not have", "names", missing)
		}
	}
	return nil
}

// withConn keeps its connection, so that a source which has none free can still be asked.
func (s *Set) withConn(ctx context.Context, use func(context.Context, *pgx.Conn) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	if s.conn == nil || s.conn.IsClosed() {
		if s.conn, err = connect(ctx, s.config.Source); err != nil {
			return err
		}
	}
	return use(ctx, s.conn)
}

func (s *Set) disconnect() {
	if s.conn != nil {
		_ = s.conn.Close(context.Background())
		s.conn = nil
	}
}

// dropSlots keeps the source from retaining WAL for a database that nobody follows.
func (s *Set) dropSlots(ctx context.Context) (failures error) {
	for i, e := range s.registry.Entries {
		if e.Wanted || !e.Slot || s.locked[e.OID] {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, sourceTimeout)
		err := s.config.DropSlot(attempt, URL(s.config.Source, e.Name))
		cancel()
		if err != nil && !source.HasCode(err, source.UndefinedObject, undefinedDatabase) {
			failures = errors.Join(failures, fmt.Errorf("dropping the replication slot of %s: %w", e.Name, err))
			continue
		}
		next := registry{s.registry.System, slices.Clone(s.registry.Entries)}
		next.Entries[i].Slot = false
		s.store(next)
	}
	return failures
}
