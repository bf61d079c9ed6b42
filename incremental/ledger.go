package incremental

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"
	"time"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/table"
)

const (
	// copyFormat is the version of all that the store holds. A copy in another format is made again.
	copyFormat     = 1
	checkpointName = "checkpoint"
	layoutSuffix   = ".layout"
	ledgerEvery    = 500 * time.Millisecond
)

// ledger is what a restart resumes from.
type ledger struct {
	// order keeps a checkpoint from passing a new table that is then discarded before it is known to be saved.
	order sync.Mutex

	// Keeper.mu guards the rest. A retired table is dropped with the next checkpoint, which would leave it stale.
	saved    checkpoint
	retired  []string
	restarts int
	problem  error
}

// checkpoint is a place in the log before which every saved table has all its changes.
type checkpoint struct {
	Format   int
	Origin   string
	Position uint64
	Offset   int64
}

func save[T checkpoint | progress | *layout](tx table.Tx, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.Save(name, data)
}

// restore takes up the saved tables, and retires what an interrupted load left behind.
func (k *Keeper) restore() error {
	saved, err := k.store.Saved()
	if err != nil {
		return err
	}
	names, err := k.store.Tables()
	if err != nil {
		return err
	}
	var c checkpoint
	usable := json.Unmarshal(saved[checkpointName], &c) == nil && c.Format == copyFormat
	if usable {
		k.ledger.saved, k.cursor = c, cursor{origin: c.Origin, position: c.Position, offset: c.Offset}
	}
	for _, name := range names {
		if strings.HasPrefix(name, tablePrefix) && (!usable || !k.restoreTable(saved[name+layoutSuffix], saved[name])) {
			k.ledger.retired = append(k.ledger.retired, name)
		}
	}
	return nil
}

func (k *Keeper) restoreTable(savedLayout, savedProgress []byte) bool {
	var l layout
	var p progress
	if json.Unmarshal(savedLayout, &l) != nil || json.Unmarshal(savedProgress, &p) != nil || k.tables[l.Source.OID] != nil {
		return false
	}
	// The excluded columns may have changed.
	if now, err := k.layOut(l.Source, l.Table.Name); err != nil || !reflect.DeepEqual(now.Table, l.Table) {
		return false
	}
	t := k.track(l.Source.Entry)
	t.membership, t.disabled = l.Source.Membership, k.choices.disables(t.entry)
	t.held, t.verified, t.bucket = newHeld(&l, p), l.Source.Fingerprint, bucket.New(k.space)
	return true
}

func (k *Keeper) ledgerLoop() {
	for sleep(k.ctx, ledgerEvery) {
		k.ledger.order.Lock()
		err := k.checkpoint()
		k.ledger.order.Unlock()
		k.mu.Lock()
		k.ledger.problem = err
		k.mu.Unlock()
	}
}

// checkpoint saves how far the log is no longer needed. The caller holds ledger.order.
func (k *Keeper) checkpoint() error {
	k.mu.Lock()
	next := checkpoint{copyFormat, k.cursor.origin, k.cursor.position, k.cursor.offset}
	if k.cursor.open.Commit != 0 {
		next.Offset = k.cursor.openOffset
	}
	for _, t := range k.tables {
		if part, ok := t.oldest(); ok && (t.held != nil || t.job != nil && t.job.finishing) && part.Commit < next.Position {
			next.Position, next.Offset = part.Commit, part.Offset
		}
	}
	saved, retired, restarts := k.ledger.saved, k.ledger.retired, k.ledger.restarts
	k.mu.Unlock()
	if next.Origin == saved.Origin && next.Position <= saved.Position {
		if next = saved; len(retired) == 0 {
			return nil
		}
	}
	err := table.Transact(k.ctx, k.store, func(tx table.Tx) error {
		for _, name := range retired {
			if err := tx.Drop(name); err != nil {
				return err
			}
		}
		return save(tx, checkpointName, next)
	})
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ledger.retired = k.ledger.retired[len(retired):]; restarts == k.ledger.restarts {
		k.ledger.saved = next
	}
	return nil
}
