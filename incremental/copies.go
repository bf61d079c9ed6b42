package incremental

import (
	"context"
	"errors"

	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// Copy is a table that the store holds, for those who reorganize it.
type Copy struct {
	Source source.Description
	Table  table.Table
	Rows   int64
	// Pinned is the table as a snapshot would describe it now.
	Pinned replica.Table
}

// Copies lists the tables that are loaded.
func (k *Keeper) Copies() (copies []Copy) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, t := range k.tables {
		if t.loaded != nil {
			copies = append(copies, t.copy())
		}
	}
	return copies
}

// WithLock runs work while nothing changes the table or begins to read it. Queries wait for it, so it must be brief.
func (k *Keeper) WithLock(ctx context.Context, oid uint32, work func(Copy) error) error {
	k.mu.Lock()
	t := k.tables[oid]
	k.mu.Unlock()
	gone := errors.New("the table is no longer loaded")
	if t == nil {
		return gone
	}
	if err := lockTables(ctx, []*tracked{t}); err != nil {
		return err
	}
	defer unlockTables([]*tracked{t})
	k.mu.Lock()
	if t.loaded == nil {
		k.mu.Unlock()
		return gone
	}
	c := t.copy()
	k.mu.Unlock()
	return work(c)
}

// copy describes a table that is loaded. The caller holds mu.
func (t *tracked) copy() Copy {
	c := Copy{t.loaded.Source, t.loaded.Table, t.loaded.Rows, t.loaded.pinned}
	c.Source.Entry = t.entry
	return c
}
