package summary

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// sign is a log's first column: 1 for a row that came, and -1 for one that went.
var sign = table.Column{Number: 0, Type: pgtype.Int2OID}

// log holds a table's changes since its summaries were last folded.
type log struct {
	oid uint32
	// of is the table's name in the store, which a reload changes.
	of string
	// table changes only under the logged table's lock.
	table table.Table
	// pending is roughly its rows, and folded is when it was last emptied.
	pending atomic.Int64
	folded  time.Time
	// spoiled is set before a change that it does not record can commit. Its summaries are then useless.
	spoiled atomic.Bool
}

// Store is a table.Store that logs the changes to summarized tables.
type Store struct {
	table.Store
	mutex sync.Mutex
	logs  map[string]*log
}

// Observe wraps a store.
func Observe(store table.Store) *Store { return &Store{Store: store, logs: map[string]*log{}} }

// Begin implements table.Store.
func (s *Store) Begin(ctx context.Context) (table.Tx, error) {
	inner, err := s.Store.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return &tx{inner, s, map[*log]int64{}}, nil
}

// setLog starts logging a table, or with nil, stops.
func (s *Store) setLog(name string, l *log) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.logs[name] = l; l == nil {
		delete(s.logs, name)
	}
}

// logOf returns a table's log, or nil, and the place in the table of each column after the sign.
func (s *Store) logOf(t table.Table) (l *log, places []int) {
	s.mutex.Lock()
	l = s.logs[t.Name]
	s.mutex.Unlock()
	if l == nil || l.spoiled.Load() {
		return nil, nil
	}
	for _, logged := range l.table.Columns[1:] {
		places = append(places, slices.Index(t.Columns, logged))
	}
	if slices.Contains(places, -1) {
		l.spoiled.Store(true)
		return nil, nil
	}
	return l, places
}

type tx struct {
	table.Tx
	store  *Store
	logged map[*log]int64
}

// Commit counts the logged rows only now: a fold would take them off the count without having seen them.
func (x *tx) Commit() error {
	err := x.Tx.Commit()
	for l, rows := range x.logged {
		l.pending.Add(rows)
	}
	return err
}

func (x *tx) Alter(from, to table.Table) error {
	x.store.logOf(to) // It spoils a log that has lost a column.
	return x.Tx.Alter(from, to)
}

// Truncate leaves the summaries to be built again: emptying them here could conflict with a fold.
func (x *tx) Truncate(t table.Table) error {
	if l, _ := x.store.logOf(t); l != nil {
		l.spoiled.Store(true)
	}
	return x.Tx.Truncate(t)
}

func (x *tx) Delete(t table.Table, rows []table.Deletion) (deleted int64, err error) {
	l, places := x.store.logOf(t)
	if l == nil {
		return x.Tx.Delete(t, rows)
	}
	for i, place := range places {
		places[i] = slices.Index(t.Key, place)
	}
	// A whole row's key has all that the log needs, which spares reading it back.
	if !t.Duplicates || slices.Contains(places, -1) {
		deleted, err = x.DeleteInto(t, rows, l.table)
	} else if deleted, err = x.Tx.Delete(t, rows); err == nil {
		err = x.logKeys(l, rows, places, deleted)
	}
	x.logged[l] += deleted
	return deleted, err
}

// logKeys logs deleted rows by the values at some places of their keys.
func (x *tx) logKeys(l *log, rows []table.Deletion, places []int, deleted int64) error {
	entry := make(table.Row, len(l.table.Columns))
	entry[0] = []byte("-1")
	err := x.Tx.Insert(l.table, table.Text, make([]replica.Column, len(entry)), func(record func(table.Row) error) error {
		for _, row := range rows {
			for i, place := range places {
				entry[i+1] = row.Key[place]
			}
			for range row.Count {
				if err := record(entry); err != nil {
					return err
				}
				deleted--
			}
		}
		return nil
	})
	if deleted != 0 {
		l.spoiled.Store(true)
	}
	return err
}

// Insert only meets a log for rows in Text: a table is not summarized before its load has ended.
func (x *tx) Insert(t table.Table, format table.Format, bounds []replica.Column, fill func(add func(table.Row) error) error) error {
	l, places := x.store.logOf(t)
	if l == nil {
		return x.Tx.Insert(t, format, bounds, fill)
	}
	entry := make(table.Row, len(l.table.Columns))
	entry[0] = []byte("1")
	return x.Tx.Insert(l.table, format, make([]replica.Column, len(entry)), func(record func(table.Row) error) error {
		return x.Tx.Insert(t, format, bounds, func(add func(table.Row) error) error {
			return fill(func(row table.Row) error {
				for i, place := range places {
					entry[i+1] = row[place]
				}
				x.logged[l]++
				if err := record(entry); err != nil {
					return err
				}
				return add(row)
			})
		})
	})
}
