package lake

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"accelproxy/accelerator/store"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// flushBytes is how much of a table's changes waits in DuckDB.
const flushBytes = 256 << 20

var errDropped = errors.New("the table has been dropped")

// tx gathers changes in an overlay, whose added rows and hidden keys are just what a layer holds.
type tx struct {
	ctx     context.Context
	store   *Store
	overlay *store.Overlay
	changes map[string]*change
	dropped []string
	saved   map[string][]byte
}

// change is what a transaction does to one table.
type change struct {
	definition
	// base is nil for a new table.
	base      *version
	truncated bool
	layers    []*layer
	// waiting is the size of what the overlay holds.
	waiting int
}

// Begin implements table.Store.
func (s *Store) Begin(ctx context.Context) (table.Tx, error) {
	overlay, err := store.NewOverlay(s.db)
	if err != nil {
		return nil, err
	}
	return &tx{ctx: ctx, store: s, overlay: overlay, changes: map[string]*change{}, saved: map[string][]byte{}}, nil
}

func (x *tx) change(t table.Table) (*change, error) {
	if c := x.changes[t.Name]; c != nil {
		return c, nil
	}
	base := x.store.View(t.Name).versions[t.Name]
	if base == nil {
		return nil, errDropped
	}
	x.changes[t.Name] = &change{definition: base.definition, base: base}
	return x.changes[t.Name], nil
}

func (x *tx) Create(t table.Table) error {
	x.changes[t.Name] = &change{definition: definition{Table: t, Buckets: x.store.Buckets}}
	return nil
}

func (x *tx) Drop(name string) error {
	if !slices.Contains(x.dropped, name) {
		x.dropped = append(x.dropped, name)
	}
	return nil
}

func (x *tx) Save(name string, value []byte) error {
	x.saved[name] = value
	return nil
}

// Backfill rewrites no file: the older rows are read with the default.
func (x *tx) Backfill(t table.Table, added table.Column, value []byte, bounds *replica.Column) error {
	c, err := x.change(t)
	if err != nil || value == nil {
		return err
	}
	sample, widened := table.Table{Name: "backfill", Columns: []table.Column{added}}, []replica.Column{*bounds}
	if err := x.overlay.Stage(sample, []table.Row{{value}}, widened); err != nil {
		return err
	}
	if *bounds = widened[0]; bounds.Unfit {
		return table.ErrNoDefault
	}
	literal, err := x.overlay.Conn().Strings(x.ctx, "SELECT "+columnOf(added).literal()+" FROM backfill")
	if err != nil {
		return err
	}
	defaults := map[int16]string{added.Number: literal[0][0]}
	maps.Copy(defaults, c.Defaults)
	c.Defaults = defaults
	return nil
}

func (*tx) Derive(table.Table, string, []table.Renaming) error {
	return fmt.Errorf("%w, because an enum's value was renamed", table.ErrReload)
}

func (x *tx) Alter(from, to table.Table) error {
	if to.Duplicates && !slices.Equal(from.Columns, to.Columns) {
		return fmt.Errorf("%w, because its rows are known by all their columns, which have changed", table.ErrReload)
	}
	c, err := x.change(to)
	if err == nil {
		c.Table = to
	}
	return err
}

func (x *tx) Truncate(t table.Table) error {
	c, err := x.change(t)
	if err != nil {
		return err
	}
	x.store.mu.Lock()
	x.store.releaseLayers(c.layers)
	x.store.mu.Unlock()
	c.truncated, c.layers, c.waiting = true, nil, 0
	return x.overlay.Take(t, func(string, string) error { return nil })
}

var errStopped = errors.New("no more rows are wanted")

func (x *tx) Insert(t table.Table, format table.Format, bounds []replica.Column, fill func(add func(table.Row) error) error) error {
	c, err := x.change(t)
	if err != nil {
		return err
	}
	// The rows are pulled, so that any number of them can be flushed in pieces.
	var fillErr error
	next, stop := iter.Pull(func(yield func(table.Row) bool) {
		fillErr = fill(func(row table.Row) error {
			if !yield(row) {
				return errStopped
			}
			return nil
		})
	})
	defer stop()
	for more := true; more && err == nil; {
		err = x.overlay.Insert(t, format, bounds, func(add func(table.Row) error) (err error) {
			for err == nil && c.waiting < flushBytes {
				var row table.Row
				if row, more = next(); !more {
					return fillErr
				}
				c.waiting, err = c.waiting+sizeOf(row), add(row)
			}
			return err
		})
		if more && err == nil {
			err = x.flush(c)
		}
	}
	return err
}

func sizeOf(row table.Row) (bytes int) {
	const perValue = 8
	for _, value := range row {
		bytes += perValue + len(value)
	}
	return bytes
}

func (x *tx) Delete(t table.Table, rows []table.Deletion) (int64, error) {
	c, err := x.change(t)
	keys := make([]table.Row, len(rows))
	for i, d := range rows {
		keys[i] = d.Key
	}
	// Only the stored rows tell how many duplicates remain.
	if err == nil && t.Duplicates {
		err = x.fetch(c, keys)
	}
	if err != nil {
		return 0, err
	}
	for _, key := range keys {
		c.waiting += sizeOf(key)
	}
	return x.overlay.Delete(t, rows)
}

func (*tx) DeleteInto(table.Table, []table.Deletion, table.Table) (int64, error) {
	return 0, errors.ErrUnsupported
}

func (x *tx) Lookup(t table.Table, keys []table.Row, columns []int, found func(int, table.Row) error) error {
	c, err := x.change(t)
	if err == nil {
		err = x.fetch(c, keys)
	}
	if err != nil {
		return err
	}
	return x.overlay.Lookup(t, keys, columns, found)
}

// flush writes what the overlay holds of a table. Rows that delete nothing join the last layer, if that is still open.
func (x *tx) flush(c *change) error {
	c.waiting = 0
	return x.overlay.Take(c.Table, func(added, hidden string) (err error) {
		if added == "" && hidden == "" {
			return nil
		}
		if last := len(c.layers) - 1; last < 0 || hidden != "" || c.layers[last].Manifests != nil {
			c.layers = append(c.layers, x.store.newLayer(c.definition))
		}
		l := c.layers[len(c.layers)-1]
		if hidden != "" {
			err = x.store.write(x.ctx, x.overlay.Conn(), l, c.definition, c.converted(hidden, true), true)
		}
		if added != "" && err == nil {
			err = x.store.write(x.ctx, x.overlay.Conn(), l, c.definition, c.converted(added, false), false)
		}
		return err
	})
}

func (x *tx) seal(c *change) error {
	for _, l := range c.layers {
		if err := x.store.seal(x.ctx, l, c.definition); err != nil {
			return err
		}
	}
	return nil
}

// over stacks the change's layers on those of a version, which may be nil.
func (c *change) over(v *version) []*layer {
	layers := slices.DeleteFunc(slices.Clone(c.layers), func(l *layer) bool { return l.Files == nil })
	if v == nil || c.truncated {
		return layers
	}
	return slices.Concat(v.layers, layers)
}

// Commit builds on the current versions, which a merge or another part of a first copy may have made since.
func (x *tx) Commit() error {
	for _, c := range x.changes {
		if err := x.flush(c); err != nil {
			return err
		}
		if err := x.seal(c); err != nil {
			return err
		}
	}
	s := x.store
	return s.commit(x.saved, func() (successions []succession, _ error) {
		for name, c := range x.changes {
			current := s.current[name]
			if current == nil && c.base != nil {
				return successions, errDropped
			}
			successions = append(successions, succession{name, current, s.newVersion(c.definition, c.over(current))})
		}
		for _, name := range x.dropped {
			successions = append(successions, succession{name, s.current[name], nil})
		}
		return successions, nil
	})
}

func (x *tx) Close() {
	x.overlay.Close()
	x.store.mu.Lock()
	defer x.store.mu.Unlock()
	for _, c := range x.changes {
		x.store.release(c.base)
		x.store.releaseLayers(c.layers)
	}
}
