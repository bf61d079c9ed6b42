package incremental

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/table"
	"accelproxy/internal/background"
	"accelproxy/internal/panics"
)

const (
	// copyFormat is the version of all that the store holds. A copy in another format is made again.
	copyFormat     = 3
	checkpointName = "checkpoint"
	layoutSuffix   = ".layout"
	ledgerEvery    = 500 * time.Millisecond
)

// ledger saves what a restart resumes from.
type ledger struct {
	*registry
	receiver *receiver
	store    table.Store
	// order keeps a checkpoint from passing a new table that is then discarded before it is known to be saved.
	order sync.Mutex

	// mu guards the rest. saved counts only while restarts is the cursor's.
	saved    checkpoint
	restarts int
	problem  error
}

// checkpoint is a place in the log before which every saved table has all its changes.
type checkpoint struct {
	Format int
	history
	Position uint64
	Offset   int64
	// Partial names the partial copies that have all their changes too.
	Partial []string `json:",omitempty"`
}

// current is the saved checkpoint, or zero if that is of a history which has been given up. The caller holds mu.
func (l *ledger) current() checkpoint {
	if l.restarts != l.receiver.cursor.restarts {
		return checkpoint{}
	}
	return l.saved
}

// stored is the position before which the log is no longer needed.
func (l *ledger) stored() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current().Position
}

func save[T checkpoint | progress | *layout | *partial | pageRange](tx table.Tx, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.Save(name, data)
}

// restore takes up the saved tables, and retires what an interrupted load left behind.
func (l *ledger) restore() error {
	saved, err := l.store.Saved()
	if err != nil {
		return err
	}
	names, err := l.store.Tables()
	if err != nil {
		return err
	}
	var c checkpoint
	usable := json.Unmarshal(saved[checkpointName], &c) == nil && c.Format == copyFormat
	if usable {
		l.saved, l.receiver.cursor = c, cursor{history: c.history, position: c.Position, offset: c.Offset}
	}
	for _, name := range names {
		// In another format, more tables than the copy itself may be named after it.
		if !usable && strings.Contains(name, tablePrefix) ||
			strings.HasPrefix(name, tablePrefix) && !l.restoreTable(saved[name+layoutSuffix], saved[name]) && !l.restorePartial(saved, name) {
			l.retired = append(l.retired, name)
		}
	}
	return nil
}

func (l *ledger) restoreTable(savedLayout, savedProgress []byte) bool {
	var was layout
	var p progress
	if json.Unmarshal(savedLayout, &was) != nil || json.Unmarshal(savedProgress, &p) != nil || l.tables[was.Source.OID] != nil {
		return false
	}
	// The excluded columns may have changed.
	var now *layout
	err := panics.Catch(l.logger, func() (err error) {
		now, err = l.layOut(was.Source, was.Table.Name)
		return err
	})
	if err != nil || !reflect.DeepEqual(now.Table, was.Table) {
		return false
	}
	t := l.track(was.Source.Entry)
	t.membership, t.disabled = was.Source.Membership, l.choices.disables(t.entry)
	t.loaded, t.verified, t.bucket = newLoaded(&was, p), was.Source.Fingerprint, bucket.New(l.space)
	l.receiver.cursor.Witness = l.receiver.cursor.Witness.later(p.Witness)
	return true
}

func (l *ledger) loop() {
	for background.Sleep(l.ctx, ledgerEvery) {
		l.order.Lock()
		err := l.checkpoint()
		l.order.Unlock()
		l.mu.Lock()
		l.problem = err
		l.mu.Unlock()
	}
}

// commit ends a transaction that saves a table's layout, and then calls install with mu held. A first copy must
// never be saved beside the checkpoint of an earlier history, or beside its own earlier copy.
func (l *ledger) commit(ctx context.Context, tx table.Tx, name string, first bool, install func()) (err error) {
	l.order.Lock()
	defer l.order.Unlock()
	l.mu.Lock()
	unsettled := first && (l.current().Origin == "" || len(l.retired) > 0)
	l.mu.Unlock()
	if unsettled {
		err = l.checkpoint()
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if ctx.Err() != nil {
		l.retired = append(l.retired, name)
		return ctx.Err()
	}
	install()
	return nil
}

// checkpoint saves how far the log is no longer needed. The caller holds order.
func (l *ledger) checkpoint() error {
	l.mu.Lock()
	c := l.receiver.cursor
	next := checkpoint{Format: copyFormat, history: c.history, Position: c.position, Offset: c.offset}
	if c.open.Commit != 0 {
		next.Offset = c.openOffset
	}
	for _, t := range l.tables {
		resumable := l.mayResume(t)
		if resumable && t.partial != nil {
			next.Partial = append(next.Partial, t.partial.name())
		}
		if part, ok := t.oldest(); ok && (t.loaded != nil || t.job != nil && t.job.finishing || resumable) && part.Commit < next.Position {
			next.Position, next.Offset = part.Commit, part.Offset
		}
	}
	saved, retired := l.current(), l.retired
	l.mu.Unlock()
	if slices.Sort(next.Partial); next.Origin == saved.Origin && next.Position <= saved.Position {
		if len(retired) == 0 && slices.Equal(next.Partial, saved.Partial) {
			return nil
		}
		saved.Partial = next.Partial
		next = saved
	}
	err := table.Transact(l.ctx, l.store, func(tx table.Tx) error {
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
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retired, l.saved, l.restarts = l.retired[len(retired):], next, c.restarts
	return nil
}
