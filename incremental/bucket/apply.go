package bucket

import (
	"errors"
	"fmt"
	"slices"

	"accelproxy/incremental/changelog"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// ErrDiverged means that the changes do not fit the copy, which must be made again.
var ErrDiverged = errors.New("the changes do not fit the copy")

// Target is a table that a cut is applied to.
type Target struct {
	Tx    table.Tx
	Table table.Table
	// Bounds and Rows are kept up to date, and Changes counts what was applied.
	Bounds        []replica.Column
	Rows, Changes int64
	// Upsert is set where the table may have a row that is inserted, and lack one that is updated.
	Upsert bool
	// Skip names transactions that the table already holds.
	Skip func(changelog.Transaction) bool
	// Places gives the index in Table of each of a relation's columns, or -1.
	Places func(*changelog.Relation) ([]int, error)
	// Amend, if Places has set it, brings each of that relation's rows to the form of Table.
	Amend func(table.Row) error
	// Complete fills in the columns that the stream omits.
	Complete func([]table.Row) error
}

type applier struct {
	*Target
	space  *Space
	batch  batch
	places []int
	values [][]byte
	// relation is the one that places is for, and next the one of the part in hand.
	relation, next *changelog.Relation
	skipping       bool
}

// Apply writes the cut's changes.
func (c *Cut) Apply(target *Target, space *Space) error {
	a := applier{Target: target, space: space, batch: batch{table: target.Table}}
	take, messages := a.take, reader{slices.Clone(c.reader.chunks)}
	for i, part := range c.parts {
		end := c.end
		if i+1 < len(c.parts) {
			end = c.parts[i+1].start
		}
		a.next = part.relation
		if err := messages.read(part.start, end, take); err != nil {
			return err
		}
	}
	return a.write()
}

func (a *applier) take(message []byte) (err error) {
	switch {
	case message[0] == changelog.KindBegin:
		tx, err := changelog.ParseBegin(message)
		a.skipping = a.Skip(tx)
		return err
	case a.skipping:
		return nil
	case a.next != a.relation && message[0] != changelog.KindTruncate:
		if a.places, err = a.Places(a.next); err != nil {
			return err
		}
		a.relation, a.values = a.next, make([][]byte, len(a.places))
	}
	return a.change(message)
}

func (a *applier) change(message []byte) error {
	a.Changes++
	if message[0] == changelog.KindTruncate {
		a.batch.reset()
		a.Rows = 0
		return a.Tx.Truncate(a.Table)
	}
	var old, row table.Row
	for tuples := changelog.Tuples(message); len(tuples) > 0; {
		tag, rest, err := changelog.CutTuple(tuples, a.values)
		if err != nil {
			return errors.Join(ErrDiverged, err)
		}
		placed := a.batch.newRow(len(a.Table.Columns))
		for i, place := range a.places {
			if place >= 0 {
				placed[place] = a.values[i]
			}
		}
		if a.Amend != nil {
			if err := a.Amend(placed); err != nil {
				return err
			}
		}
		if tuples = rest; tag == changelog.TagNew {
			row = placed
		} else {
			old = placed
		}
	}
	switch {
	case message[0] == changelog.KindInsert && row != nil:
		if a.Upsert {
			a.batch.remove(row)
		}
		a.batch.insert(row)
	case message[0] == changelog.KindUpdate && row != nil:
		if a.Upsert && old != nil {
			if err := a.makeWay(row); err != nil {
				return err
			}
		}
		a.batch.update(old, row)
	case message[0] == changelog.KindDelete && old != nil:
		a.batch.remove(old)
	case len(message) == changelog.ChangeHeader:
		return fmt.Errorf("%w: one of them is too large", ErrDiverged)
	default:
		return errors.Join(ErrDiverged, changelog.ErrMalformed)
	}
	if a.batch.bytes += len(message); a.batch.full(a.space.BatchBytes()) {
		return a.write()
	}
	return nil
}

// makeWay comes before an update that may give a row another key. What the table has under the old one may be a later row.
func (a *applier) makeWay(row table.Row) error {
	if slices.ContainsFunc(row, changelog.IsUnchanged) {
		return fmt.Errorf("%w: one of them changes a key, and lacks a large value", ErrDiverged)
	}
	a.batch.remove(row)
	return nil
}

// write empties the batch into the store.
func (a *applier) write() error {
	defer a.batch.reset()
	whole := make([]table.Row, 0, len(a.batch.versions))
	var partial []version
	for _, v := range a.batch.versions {
		switch {
		case v.dead:
		case v.stored == nil:
			whole = append(whole, v.row)
		default:
			partial = append(partial, v)
		}
	}
	restored := spool{space: a.space}
	defer func() { restored.discard(restored.end) }()
	if err := a.restore(partial, &restored); err != nil {
		return err
	}
	if err := a.delete(); err != nil {
		return err
	}
	if err := a.insert(whole); err != nil {
		return err
	}
	return a.insertSpooled(&restored)
}

// restore completes rows with the values that their updates did not send. Those are the large ones, so the rows
// go to a spool.
func (a *applier) restore(partial []version, restored *spool) error {
	if len(partial) == 0 {
		return nil
	}
	keys := make([]table.Row, len(partial))
	for i, v := range partial {
		keys[i] = v.stored
	}
	var columns []int
	for c := range a.Table.Columns {
		if slices.ContainsFunc(partial, func(v version) bool { return changelog.IsUnchanged(v.row[c]) }) {
			columns = append(columns, c)
		}
	}
	var row table.Row
	var tuple []byte
	missing := len(keys)
	err := a.Tx.Lookup(a.Table, keys, columns, func(index int, values table.Row) error {
		missing--
		row = append(row[:0], partial[index].row...)
		for i, c := range columns {
			if changelog.IsUnchanged(row[c]) {
				row[c] = values[i]
			}
		}
		tuple = changelog.AppendTuple(tuple[:0], changelog.TagNew, row)
		return restored.append(tuple)
	})
	if err == nil && missing > 0 {
		err = fmt.Errorf("%w: %d updated rows are missing", ErrDiverged, missing)
	}
	return err
}

func (a *applier) delete() error {
	var expected int64
	for _, d := range a.batch.deletions {
		expected += int64(d.Count)
	}
	if expected == 0 {
		return nil
	}
	deleted, err := a.Tx.Delete(a.Table, a.batch.deletions)
	if err == nil && deleted != expected {
		err = fmt.Errorf("%w: %d rows matched, not %d", ErrDiverged, deleted, expected)
	}
	a.Rows -= deleted
	return err
}

func (a *applier) insert(rows []table.Row) error {
	if len(rows) == 0 {
		return nil
	}
	if err := a.Complete(rows); err != nil {
		return err
	}
	a.Rows += int64(len(rows))
	return a.Tx.Insert(a.Table, table.Text, a.Bounds, table.Each(rows))
}

func (a *applier) insertSpooled(s *spool) error {
	var rows []table.Row
	size, reader := 0, s.reader(0, s.end)
	err := reader.read(0, s.end, func(tuple []byte) error {
		row := make(table.Row, len(a.Table.Columns))
		_, _, err := changelog.CutTuple(tuple, row)
		if rows, size = append(rows, row), size+len(tuple); err == nil && int64(size) >= a.space.BatchBytes() {
			err = a.insert(rows)
			rows, size = nil, 0
		}
		return err
	})
	if err != nil {
		return err
	}
	return a.insert(rows)
}
