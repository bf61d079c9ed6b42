package groom

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/priority"
)

// Store is a table.Store that notes what replication writes through it, and runs its loads at NORMAL priority.
// The Groomer's own rows go beneath it.
type Store struct {
	table.Store
	queue *priority.Queue

	mutex sync.Mutex
	// added counts the rows added to each table since it was last asked.
	added map[string]int64
	// journal has the committed changes of the table named watched.
	watched string
	journal *journal
}

// Observe wraps a store.
func Observe(store table.Store, queue *priority.Queue) *Store {
	return &Store{Store: store, queue: queue, added: map[string]int64{}}
}

// Begin implements table.Store.
func (s *Store) Begin(ctx context.Context) (table.Tx, error) {
	inner, err := s.Store.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return &tx{Tx: inner, store: s, added: map[string]int64{}}, nil
}

// watch starts a new journal, or with "", none. It returns the previous one.
func (s *Store) watch(name string) *journal {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	previous := s.journal
	s.watched, s.journal = name, new(journal)
	return previous
}

func (s *Store) watches(t table.Table) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.watched == t.Name
}

func (s *Store) takeAdded(name string) int64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer delete(s.added, name)
	return s.added[name]
}

type tx struct {
	table.Tx
	store *Store
	added map[string]int64
	// changes are those to the table named changed, in order.
	changed string
	changes []change
	bytes   int
	err     error
}

func (x *tx) note(t table.Table, c change) {
	x.changed = t.Name
	if x.bytes += size(c.key) + size(c.row); x.bytes > journalBytes {
		x.changes, x.err = nil, errBusy
		return
	}
	x.changes = append(x.changes, c)
}

func (x *tx) spoil(t table.Table) {
	if x.store.watches(t) {
		x.changed, x.err = t.Name, errAltered
	}
}

func (x *tx) Alter(from, to table.Table) error {
	if !slices.Equal(from.Columns, to.Columns) {
		x.spoil(to)
	}
	return x.Tx.Alter(from, to)
}

func (x *tx) Truncate(t table.Table) error {
	x.spoil(t)
	return x.Tx.Truncate(t)
}

func (x *tx) Drop(name string) error {
	x.store.takeAdded(name)
	return x.Tx.Drop(name)
}

func (x *tx) Delete(t table.Table, rows []table.Deletion) (int64, error) {
	if x.store.watches(t) {
		for _, d := range rows {
			x.note(t, change{key: clone(d.Key), count: d.Count})
		}
	}
	return x.Tx.Delete(t, rows)
}

func (x *tx) Insert(t table.Table, format table.Format, bounds []replica.Column, fill func(add func(table.Row) error) error) error {
	if format == table.Binary { // a load
		x.spoil(t)
		return x.store.queue.RunBeside(priority.Normal, func() error { return x.Tx.Insert(t, format, bounds, fill) })
	}
	watched, added := x.store.watches(t), int64(0)
	defer func() { x.added[t.Name] += added }()
	return x.Tx.Insert(t, format, bounds, func(add func(table.Row) error) error {
		return fill(func(row table.Row) error {
			if added++; watched && x.err == nil {
				c := change{row: clone(row)}
				for _, k := range t.Key {
					c.key = append(c.key, c.row[k])
				}
				x.note(t, c)
			}
			return add(row)
		})
	})
}

func (x *tx) Commit() error {
	if err := x.Tx.Commit(); err != nil {
		return err
	}
	s := x.store
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for name, rows := range x.added {
		s.added[name] += rows
	}
	if x.changed != "" && x.changed == s.watched {
		if x.err != nil {
			s.journal.fail(x.err)
		}
		for _, c := range x.changes {
			s.journal.add(c)
		}
	}
	return nil
}

func clone(row table.Row) table.Row {
	copied := make(table.Row, len(row))
	for i, value := range row {
		copied[i] = bytes.Clone(value)
	}
	return copied
}
