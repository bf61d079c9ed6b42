package incremental

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/source"
)

const (
	flushEvery = 50 * time.Millisecond
	// A bucket that no query waits for is applied this long after the last, or at this size.
	latencyTarget = time.Second
	fullBucket    = 16 << 20
	// mostFailures is how often an apply is tried before the table is copied again.
	mostFailures = 5
)

// errChanged means that a table is no longer what the caller took it for.
var errChanged = errors.New("its definition or its copy has changed")

// flush applies, in one transaction, the commits that have arrived and that the source shows, or that a given
// snapshot shows. The tables are then at one commit if exact is set. The caller holds their turns.
func (k *Keeper) flush(tables []*tracked, within *source.Snapshot) (exact bool, err error) {
	steps, exact, err := k.plan(tables, within)
	if err != nil || len(steps) == 0 {
		return exact, err
	}
	culprits, err := k.applyAll(steps)
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range culprits {
		if s.t.held == s.from && k.ctx.Err() == nil {
			if k.fail(s.t, err); errors.Is(err, bucket.ErrDiverged) || s.t.failures >= mostFailures {
				s.t.noteReload(err.Error())
				k.discard(s.t)
			}
		}
	}
	for _, s := range steps {
		if err == nil && s.t.held == s.from {
			k.install(s)
		}
	}
	return exact, err
}

func (k *Keeper) plan(tables []*tracked, within *source.Snapshot) (steps []*step, exact bool, err error) {
	oids := make([]uint32, len(tables))
	for i, t := range tables {
		oids[i] = t.oid
	}
	// The position comes first, so that the fingerprints are newer than every change in the cuts.
	position := k.where().position
	ctx, cancel := context.WithTimeout(k.ctx, sourceTimeout)
	defer cancel()
	snapshot, fingerprints, err := k.db.Glance(ctx, oids)
	if err != nil {
		return nil, false, err
	}
	within, exact = cmp.Or(within, &snapshot), true
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, t := range tables {
		if t.held == nil || t.verified != fingerprints[i] {
			t.verified = ""
			k.surveys.raise()
			return nil, false, errChanged
		}
		cut := t.bucket.Cut(position, within.Sees)
		if exact = exact && cut.Exact; cut.Next > 0 {
			steps = append(steps, &step{t: t, from: t.held, cut: cut, to: t.held.layout})
		}
	}
	return steps, exact, nil
}

// applyAll returns the steps that an error may be due to.
func (k *Keeper) applyAll(steps []*step) (culprits []*step, err error) {
	tx, err := k.store.Begin(k.ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Close()
	for _, s := range steps {
		if err := k.apply(k.ctx, tx, s); err != nil {
			return []*step{s}, err
		}
	}
	if err := tx.Commit(); err != nil {
		return steps, err
	}
	return nil, nil
}

// flushLoop applies buckets that no query has asked for. It rests between small ones, so that many busy tables
// are applied less often instead of taking the machine.
func (k *Keeper) flushLoop() {
	for sleep(k.ctx, flushEvery) {
		for _, t := range k.due() {
			start := time.Now()
			if takeTurns(k.ctx, []*tracked{t}) != nil {
				return
			}
			k.mu.Lock()
			due := k.isDue(t)
			k.mu.Unlock()
			if due {
				_, _ = k.flush([]*tracked{t}, nil) // The table keeps the error.
			}
			endTurns([]*tracked{t})
			if k.space.Used() < fullBucket {
				sleep(k.ctx, min(4*time.Since(start), flushEvery))
			}
		}
	}
}

func (k *Keeper) isDue(t *tracked) bool {
	return t.verified != "" && !k.choices.Paused && t.pendingBefore(k.cursor.position) && time.Now().After(t.retryAt) &&
		(t.bucket.BytesBefore(k.cursor.position) >= fullBucket || time.Since(t.appliedAt) >= latencyTarget)
}

// due lists the tables to apply, oldest first.
func (k *Keeper) due() (tables []*tracked) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, t := range k.tables {
		if k.isDue(t) {
			tables = append(tables, t)
		}
	}
	slices.SortFunc(tables, func(a, b *tracked) int {
		first, _ := a.oldest()
		second, _ := b.oldest()
		return cmp.Compare(first.Commit, second.Commit)
	})
	return tables
}

// fail records why work on a table failed, and delays the next try. The caller holds mu.
func (k *Keeper) fail(t *tracked, err error) {
	if t.trouble != err.Error() {
		k.logger.Warn("cannot update a table", "table", t.entry.Names[0].String(), "cause", err)
	}
	t.trouble, t.unfit = err.Error(), errors.Is(err, errUnfit)
	t.retryAt = time.Now().Add(50 * time.Millisecond << min(t.failures, 7))
	t.failures++
}
