package incremental

import (
	"context"
	"encoding/json"
	"time"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

var (
	errPassed = &replica.Refusal{Cause: replica.Behind, Detail: "the copy has moved on from the transaction's snapshot",
		Advice: "Run the heavy queries at the start of the transaction, and soon after each other."}
	errRedefined = &replica.Refusal{Cause: replica.Altered, Detail: "something that the query uses has been altered since the transaction's snapshot",
		Advice: "Run the query in a new transaction."}
	errTooMany = &replica.Refusal{Cause: replica.Behind, Detail: "too many changes lie between the copy and the transaction's snapshot"}
)

// Replay holds the changes that take an earlier state of the store to a snapshot of the source. They are written to
// an overlay, and never to the store. So the snapshot need not be a place in the log: one that sees a commit but not
// an earlier one is served too.
type Replay struct {
	keeper   *Keeper
	snapshot source.Snapshot
	restarts int
	tables   map[uint32]replayed
}

type replayed struct {
	t      *tracked
	loaded *loaded
	// cut is nil if it was too large to keep.
	cut *bucket.Cut
}

// KeepApplied has the buckets keep each change for a time after it is applied, or with zero, no longer.
func (k *Keeper) KeepApplied(d time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.applier.keep = d
}

// Horizon sees every transaction that the store holds now.
func (k *Keeper) Horizon() source.Snapshot { return k.receiver.where().horizon }

// Replay waits for the request's fence. It serves a state of the store that was opened before this call, and
// within the time of KeepApplied. With all, it covers other tables than the request's too.
func (k *Keeper) Replay(ctx context.Context, request replica.PinRequest, snapshot source.Snapshot, all bool) (*Replay, error) {
	k.mu.Lock()
	fence, err := k.receiver.clock.moment.RecordEnd(request.Fence), k.receiver.stalled()
	k.mu.Unlock()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, request.Wait, errBehind)
	defer cancel()
	if err := k.receiver.await(ctx, fence); err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	r := &Replay{k, snapshot, k.receiver.cursor.restarts, map[uint32]replayed{}}
	room := k.space.BatchBytes()
	take := func(t *tracked) {
		if t == nil || t.loaded == nil || r.tables[t.oid].t != nil {
			return
		}
		kept := replayed{t: t, loaded: t.loaded}
		if cut := t.bucket.Kept(fence); cut.Bytes() <= room {
			kept.cut, room = &cut, room-cut.Bytes()
		}
		r.tables[t.oid] = kept
	}
	for _, want := range request.Tables {
		take(k.tables[want.OID])
	}
	if all {
		for _, t := range k.tables {
			take(t)
		}
	}
	return r, nil
}

// Check refuses tables that the replay cannot serve. A transaction sees an old catalog, but PostgreSQL reads its
// tables by the newest, so their definitions, and the stamp if there is one, must be the same in both.
func (r *Replay) Check(ctx context.Context, wanted []replica.Want, stamp *replica.Stamp) error {
	oids := make([]uint32, len(wanted))
	for i, want := range wanted {
		oids[i] = want.OID
	}
	k := r.keeper
	// A cancelled statement would cost its connection.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sourceTimeout)
	defer cancel()
	_, fingerprints, err := k.db.Fingerprints(ctx, oids)
	if err != nil {
		return unreached(err)
	}
	if err := k.checkStamp(ctx, stamp); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, want := range wanted {
		t, kept := k.tables[want.OID], r.tables[want.OID]
		if fingerprints[i] != want.Fingerprint {
			return &replica.Refusal{Cause: replica.Altered, Detail: "a table has been altered since the transaction's snapshot"}
		}
		switch err := k.admit(t, want); {
		case err != nil:
			return err
		case k.choices.Paused && t.pendingBefore(k.receiver.cursor.position):
			return errPaused
		case r.restarts != k.receiver.cursor.restarts || kept.t != t || !kept.loaded.sameShape(t.loaded.Table.Name, t.loaded.progress):
			return errPassed
		case kept.cut == nil:
			return errTooMany
		}
	}
	return nil
}

func unreached(err error) error {
	return &replica.Refusal{Cause: replica.Behind, Detail: "cannot reach the source: " + err.Error()}
}

func (k *Keeper) checkStamp(ctx context.Context, stamp *replica.Stamp) error {
	if stamp == nil {
		return nil
	}
	switch present, err := k.db.Stamp(ctx, stamp.Scope); {
	case err != nil:
		return unreached(err)
	case present != stamp.Value:
		return errRedefined
	}
	return nil
}

// Apply brings a table that Check has passed to the snapshot. The overlay must not have it yet.
func (r *Replay) Apply(overlay table.Overlay, oid uint32) (replica.Table, error) {
	kept := r.tables[oid]
	name := kept.loaded.Table.Name
	saved, err := overlay.Saved(name)
	if err != nil {
		return replica.Table{}, err
	}
	var base progress
	if json.Unmarshal(saved, &base) != nil || !kept.loaded.sameShape(name, base) || !r.snapshot.Covers(base.Seen) || base.Next < kept.cut.From {
		return replica.Table{}, errPassed
	}
	s := &step{t: kept.t, from: newLoaded(kept.loaded.layout, base), to: kept.loaded.layout, cut: *kept.cut,
		copied: func(tx changelog.Transaction) bool { return tx.Commit < base.Next || !r.snapshot.Sees(tx.XID) }}
	if err := r.keeper.applier.apply(r.keeper.ctx, overlay, s); err != nil {
		delete(r.tables, oid) // The overlay has a part of it.
		return replica.Table{}, &replica.Refusal{Cause: replica.Behind, Detail: "cannot apply changes: " + err.Error()}
	}
	pinned := s.result.pinned
	pinned.Name, err = overlay.View(s.to.Table)
	return pinned, err
}

// sameShape reports that a table's progress is from the same first copy, with no migration in between.
func (l *loaded) sameShape(name string, other progress) bool {
	return l.Table.Name == name && l.Migrations == other.Migrations
}
