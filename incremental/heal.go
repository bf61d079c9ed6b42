package incremental

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/jackc/pgx/v5"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/background"
)

// repair brings a table in line with the catalog, and keeps its rows if it can.
func (ld *loader) repair(ctx context.Context, t *tracked) error {
	ld.mu.Lock()
	loaded, name := t.loaded != nil, t.entry.Names[0].String()
	ld.mu.Unlock()
	if loaded {
		err := ld.heal(ctx, t, nil)
		if !errors.Is(err, table.ErrReload) && !errors.Is(err, bucket.ErrDiverged) && !errors.Is(err, errUnfit) {
			return err
		}
		ld.logger.Info("reloading a table", "table", name, "cause", err)
		ld.mu.Lock()
		t.noteReload(err.Error())
		ld.retire(t)
		ld.mu.Unlock()
	}
	err := ld.load(ctx, t)
	if errors.Is(err, table.ErrReload) {
		return errChanged
	}
	return err
}

var errOtherLog = errors.New("the log is not yet that of the source")

// describe reads a table's definition from the server whose log we follow.
func (ld *loader) describe(ctx context.Context, t *tracked) (source.Description, error) {
	at := ld.receiver.where()
	d, err := ld.db.Describe(ctx, t.oid)
	switch {
	case errors.Is(err, pgx.ErrNoRows), err == nil && !copyable(d.Entry):
		return d, errChanged
	case err == nil && !at.follows(d.Moment):
		return d, errOtherLog
	}
	return d, err
}

// heal takes a table to the catalog's present definition. first is its first copy, if that is not yet installed.
func (ld *loader) heal(ctx context.Context, t *tracked, first *firstCopy) error {
	asked := time.Now()
	d, err := ld.describe(ctx, t)
	if err != nil {
		return err
	}
	ld.mu.Lock()
	from := t.loaded
	ld.mu.Unlock()
	if first != nil {
		from = first.loaded
	} else if from == nil {
		return errChanged
	}
	to, err := ld.layOut(d, from.Table.Name)
	if err != nil {
		return err
	}
	if printedOtherwise(from.Source, d) {
		if err := ld.db.AwaitWriters(ctx, t.oid); err != nil {
			return err
		}
	}
	if err := from.keeps(to); err != nil {
		return err
	}
	if first == nil && from.readsAlike(to) {
		return ld.relabel(ctx, t, to)
	}
	if err := ld.survivesRewrite(ctx, from.layout, to); err != nil {
		return err
	}
	if renamings := from.renamings(to); first == nil && renamings != nil {
		return ld.rename(ctx, t, renamings)
	} else if first != nil && !reflect.DeepEqual(renamings, first.renamed) {
		return reloadBecause("an enum's value was renamed")
	}
	if err := ld.db.Mark(ctx); err != nil { // See witness.
		return err
	}
	now, err := ld.db.Now(ctx)
	if err != nil {
		return err
	} else if now.Origin != d.Moment.Origin || now.Started != d.Moment.Started {
		return errChanged
	}
	// Past here, no change has an older layout, and none is in the first copy.
	floor := max(now.RecordEnd(now.Insert), ld.receiver.where().position)
	if err := ld.receiver.await(ctx, floor); err != nil {
		return err
	}
	ld.mu.Lock()
	ld.receiver.clock.reached(asked)
	ld.mu.Unlock()
	for pauses := doubling(time.Millisecond, time.Second); ; {
		switch err := ld.migrate(ctx, t, first, to, floor); {
		case errors.Is(err, errChanged) && ctx.Err() == nil:
			return ld.heal(ctx, t, first)
		case !errors.Is(err, errNotShown):
			return err
		}
		background.Sleep(ctx, pauses.NextBackOff())
	}
}

// relabel adopts a definition under which the rows and the changes read as before.
func (ld *loader) relabel(ctx context.Context, t *tracked, to *layout) error {
	if err := lockTables(ctx, []*tracked{t}); err != nil {
		return err
	}
	defer unlockTables([]*tracked{t})
	ld.mu.Lock()
	defer ld.mu.Unlock()
	if ctx.Err() == nil {
		t.loaded, t.entry, t.verified = newLoaded(to, t.loaded.progress), to.Source.Entry, to.Source.Fingerprint
	}
	return ctx.Err()
}

var errNotShown = errors.New("the source does not yet show a commit")

// migrate applies every change before floor under a new layout, and saves the result.
func (ld *loader) migrate(ctx context.Context, t *tracked, first *firstCopy, to *layout, floor uint64) error {
	if err := lockTables(ctx, []*tracked{t}); err != nil {
		return err
	}
	defer unlockTables([]*tracked{t})
	s, err := ld.planMigration(ctx, t, first, to, floor)
	if err != nil {
		return err
	}
	tx, err := ld.store.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := ld.applier.apply(ctx, tx, s); err != nil {
		return err
	}
	if err := save(tx, to.Table.Name+layoutSuffix, to); err != nil {
		return err
	}
	return ld.ledger.commit(ctx, tx, to.Table.Name, first != nil, func() {
		ld.applier.install(s)
		t.partial = nil
		t.entry, t.verified = to.Source.Entry, to.Source.Fingerprint
	})
}

func (ld *loader) planMigration(ctx context.Context, t *tracked, first *firstCopy, to *layout, floor uint64) (*step, error) {
	position := ld.receiver.where().position
	snapshot, fingerprints, err := ld.db.Fingerprints(ctx, []uint32{t.oid})
	if err != nil {
		return nil, err
	}
	ld.mu.Lock()
	defer ld.mu.Unlock()
	if ctx.Err() != nil || fingerprints[0] != to.Source.Fingerprint {
		return nil, errChanged
	}
	s := ld.applier.newStep(t, to, position, snapshot)
	if s.cut.Left < floor {
		return nil, errNotShown
	}
	if s.cut.Next = max(s.cut.Next, floor); first != nil {
		s.from, s.copied, s.upsert = first.loaded, first.holds, first.upsert
	}
	return s, nil
}
