package groom

import (
	"errors"
	"fmt"
	"slices"

	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

const (
	// journalBytes bounds the changes that wait for a sort. Past it, the grooming is given up.
	journalBytes = 256 << 20
	// valueBytes is what a value costs beside its text.
	valueBytes = 48
)

var (
	errBusy    = errors.New("the table changes faster than it can be groomed")
	errAltered = errors.New("the table was altered or emptied meanwhile")
)

// change adds a row, or with a nil row, deletes count rows.
type change struct {
	key, row table.Row
	count    int
}

// journal is the net effect of a run of changes: deletions from the rows before it, and rows to add.
type journal struct {
	entries map[string]*entry
	bytes   int
	// err is set once the changes can no longer be replayed.
	err error
}

type entry struct {
	table.Deletion
	rows []table.Row
}

func (j *journal) add(c change) {
	if j.bytes += size(c.key) + size(c.row); j.bytes > journalBytes {
		j.fail(errBusy)
	}
	if j.err != nil {
		return
	}
	var name []byte
	for _, value := range c.key {
		name = wire.AppendValue(name, value)
	}
	e := j.entries[string(name)]
	if e == nil {
		if j.entries == nil {
			j.entries = map[string]*entry{}
		}
		e = &entry{Deletion: table.Deletion{Key: c.key}}
		j.entries[string(name)] = e
	}
	if c.row != nil {
		e.rows = append(e.rows, c.row)
		return
	}
	undone := min(c.count, len(e.rows))
	for _, row := range e.rows[:undone] {
		j.bytes -= 2*size(c.key) + size(row)
	}
	e.rows, e.Count = slices.Delete(e.rows, 0, undone), e.Count+c.count-undone
}

func (j *journal) fail(err error) { j.entries, j.err = nil, err }

func size(row table.Row) (bytes int) {
	for _, value := range row {
		bytes += len(value) + valueBytes
	}
	return bytes
}

// replay returns the number of rows that it added.
func (j *journal) replay(tx table.Tx, t table.Table) (int64, error) {
	var deletions []table.Deletion
	var rows []table.Row
	var expected int64
	for _, e := range j.entries {
		if rows = append(rows, e.rows...); e.Count > 0 {
			deletions, expected = append(deletions, e.Deletion), expected+int64(e.Count)
		}
	}
	if expected > 0 {
		if deleted, err := tx.Delete(t, deletions); err != nil {
			return 0, err
		} else if deleted != expected {
			return 0, fmt.Errorf("%d of the sorted rows matched %d deletions", deleted, expected)
		}
	}
	return int64(len(rows)), tx.Insert(t, table.Text, make([]replica.Column, len(t.Columns)), table.Each(rows))
}
