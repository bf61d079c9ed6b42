package incremental

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/source"
)

// tend brings a table in line with the catalog, and keeps its rows if it can.
func (k *Keeper) tend(ctx context.Context, t *tracked) error {
	k.mu.Lock()
	loaded, name := t.held != nil, t.entry.Names[0].String()
	k.mu.Unlock()
	if loaded {
		err := k.heal(ctx, t, nil)
		if !errors.Is(err, errReload) && !errors.Is(err, bucket.ErrDiverged) && !errors.Is(err, errUnfit) {
			return err
		}
		k.logger.Info("reloading a table", "table", name, "cause", err)
		k.mu.Lock()
		t.noteReload(err.Error())
		k.retire(t)
		k.mu.Unlock()
	}
	err := k.load(ctx, t)
	if errors.Is(err, errReload) {
		return errChanged
	}
	return err
}

// describe reads a table's definition from the server whose log we follow.
func (k *Keeper) describe(ctx context.Context, t *tracked) (source.Description, error) {
	at := k.where()
	d, err := k.db.Describe(ctx, t.oid)
	switch {
	case errors.Is(err, pgx.ErrNoRows), err == nil && !copyable(d.Entry):
		return d, errChanged
	case err == nil && (d.Moment.Origin != at.origin || d.Moment.Insert < at.position):
		return d, errors.New("the log is not yet that of the source")
	}
	return d, err
}

// heal takes a table to the catalog's present definition. first is its first copy, if that is not yet installed.
func (k *Keeper) heal(ctx context.Context, t *tracked, first *firstCopy) error {
	asked := time.Now()
	d, err := k.describe(ctx, t)
	if err != nil {
		return err
	}
	k.mu.Lock()
	from := t.held
	k.mu.Unlock()
	if first != nil {
		from = first.held
	} else if from == nil {
		return errChanged
	}
	to, err := k.layOut(d, from.Table.Name)
	if err != nil {
		return err
	}
	if !from.keeps(to) {
		return errReload
	}
	if first == nil && from.sameColumns(to) {
		return k.relabel(ctx, t, to)
	}
	// Past here, no change has an older layout, and none is in the first copy.
	floor := max(d.Moment.RecordEnd(d.Moment.Insert), k.where().position)
	if err := k.await(ctx, floor); err != nil {
		return err
	}
	k.mu.Lock()
	k.clock.reached(asked)
	k.mu.Unlock()
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		switch err := k.migrate(ctx, t, first, to, floor); {
		case errors.Is(err, errChanged) && ctx.Err() == nil:
			return k.heal(ctx, t, first)
		case !errors.Is(err, errNotShown):
			return err
		}
		sleep(ctx, pause)
	}
}

// relabel adopts a definition under which the rows and the changes read as before.
func (k *Keeper) relabel(ctx context.Context, t *tracked, to *layout) error {
	if err := takeTurns(ctx, []*tracked{t}); err != nil {
		return err
	}
	defer endTurns([]*tracked{t})
	k.mu.Lock()
	defer k.mu.Unlock()
	if ctx.Err() == nil {
		t.held, t.entry, t.verified = newHeld(to, t.held.progress), to.Source.Entry, to.Source.Fingerprint
	}
	return ctx.Err()
}

var errNotShown = errors.New("the source does not yet show a commit")

// migrate applies every change before floor under a new layout, and saves the result.
func (k *Keeper) migrate(ctx context.Context, t *tracked, first *firstCopy, to *layout, floor uint64) error {
	if err := takeTurns(ctx, []*tracked{t}); err != nil {
		return err
	}
	defer endTurns([]*tracked{t})
	s, err := k.planMigration(ctx, t, first, to, floor)
	if err != nil {
		return err
	}
	tx, err := k.store.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := tx.Alter(s.from.Table, to.Table); err != nil {
		return err
	}
	if err := k.apply(ctx, tx, s); err != nil {
		return err
	}
	if err := save(tx, to.Table.Name+layoutSuffix, to); err != nil {
		return err
	}
	k.ledger.order.Lock()
	defer k.ledger.order.Unlock()
	k.mu.Lock()
	// A table must never be saved beside the checkpoint of an earlier history, or beside its own earlier copy.
	unsettled := first != nil && (k.ledger.saved.Origin == "" || len(k.ledger.retired) > 0)
	k.mu.Unlock()
	if unsettled {
		err = k.checkpoint()
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if ctx.Err() != nil {
		k.ledger.retired = append(k.ledger.retired, to.Table.Name)
		return ctx.Err()
	}
	k.install(s)
	t.entry, t.verified = to.Source.Entry, to.Source.Fingerprint
	return nil
}

func (k *Keeper) planMigration(ctx context.Context, t *tracked, first *firstCopy, to *layout, floor uint64) (*step, error) {
	position := k.where().position
	snapshot, fingerprints, err := k.db.Glance(ctx, []uint32{t.oid})
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if ctx.Err() != nil || fingerprints[0] != to.Source.Fingerprint {
		return nil, errChanged
	}
	s := &step{t: t, from: t.held, to: to, cut: t.bucket.Cut(position, snapshot.Sees)}
	if s.cut.Left < floor {
		return nil, errNotShown
	}
	if s.cut.Next = max(s.cut.Next, floor); first != nil {
		s.from, s.copied = first.held, first.holds
	}
	return s, nil
}
