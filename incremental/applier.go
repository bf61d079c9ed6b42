package incremental

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/background"
	"accelproxy/internal/panics"
)

const (
	applyEvery = 50 * time.Millisecond
	// A bucket that no query waits for is applied this long after the last, or when it is full.
	latencyTarget = time.Second
	// mostFailures is how often an apply is tried before the table is copied again.
	mostFailures = 5
	// A change that ends a lull is applied at once if the table was read within readLately, so that the next query need
	// not. In a steady stream each query has changes to apply in any case.
	lull, readLately = 20 * time.Millisecond, time.Minute
	// A batch of largeBatch bytes tells how fast a table takes changes. Until one has, they take firstPerByte.
	largeBatch, firstPerByte = 1 << 20, 10 * time.Nanosecond
)

// applier writes the buckets to the store.
type applier struct {
	*registry
	receiver *receiver
	store    table.Store
	// rows counts the changes applied.
	rows atomic.Int64
	// keep is how long buckets keep what has been applied. mu guards it.
	keep time.Duration
}

// errChanged means that a table is no longer what the caller took it for.
var errChanged = errors.New("its definition or its copy has changed")

// catchUp applies, in one transaction, the commits that have arrived and that the source shows, or that a given
// snapshot shows. The tables are then at one commit if exact is set. The caller holds their locks.
func (a *applier) catchUp(tables []*tracked, within *source.Snapshot) (exact bool, err error) {
	steps, exact, err := a.plan(tables, within)
	if err != nil || len(steps) == 0 {
		return exact, err
	}
	began := time.Now()
	culprits, err := a.applyAll(steps)
	var bytes int64
	for _, s := range steps {
		bytes += s.cut.Bytes()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range culprits {
		if s.t.loaded == s.from && a.ctx.Err() == nil {
			if a.fail(s.t, err); errors.Is(err, bucket.ErrDiverged) || s.t.failures >= mostFailures && !a.mayWait(s.t, err) {
				s.t.noteReload(err.Error())
				a.discard(s.t)
			}
		}
	}
	for _, s := range steps {
		if err == nil && s.t.loaded == s.from {
			if a.install(s); s.cut.Bytes() >= largeBatch {
				s.t.perByte = time.Since(began) / time.Duration(bytes)
			}
		}
	}
	return exact, err
}

// mayWait reports that a table can outlast an outage of its store, which holds the source's WAL. The caller holds mu.
func (a *applier) mayWait(t *tracked, err error) bool {
	return errors.Is(err, table.ErrUnreachable) && a.receiver.affords(t)
}

func (a *applier) plan(tables []*tracked, within *source.Snapshot) (steps []*step, exact bool, err error) {
	oids := make([]uint32, len(tables))
	for i, t := range tables {
		oids[i] = t.oid
	}
	// The position comes first, so that the fingerprints are newer than every change in the cuts.
	position := a.receiver.where().position
	ctx, cancel := context.WithTimeout(a.ctx, sourceTimeout)
	defer cancel()
	snapshot, fingerprints, err := a.db.Fingerprints(ctx, oids)
	if err != nil {
		return nil, false, err
	}
	within, exact = cmp.Or(within, &snapshot), true
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, t := range tables {
		if t.loaded == nil || t.verified != fingerprints[i] {
			t.verified = ""
			a.surveys.raise()
			return nil, false, errChanged
		}
		s := a.newStep(t, t.loaded.layout, position, *within)
		if exact = exact && s.cut.Exact; s.cut.Next > 0 {
			// A transaction whose snapshot is older than this one can still use the table, if it sees these commits.
			s.seen = within.Through(s.cut.Newest(), t.loaded.Seen)
			steps = append(steps, s)
		}
	}
	return steps, exact, nil
}

// applyAll returns the steps that an error may be due to.
func (a *applier) applyAll(steps []*step) (culprits []*step, err error) {
	tx, err := a.store.Begin(a.ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Close()
	for _, s := range steps {
		if err := panics.Catch(a.logger, func() error { return a.apply(a.ctx, tx, s) }); err != nil {
			return []*step{s}, err
		}
	}
	if err := tx.Commit(); err != nil {
		return steps, err
	}
	return nil, nil
}

// loop applies buckets that no query has asked for. It rests between small ones, so that many busy tables
// are applied less often instead of taking the machine.
func (a *applier) loop() {
	for a.applies.wait(a.ctx, applyEvery) {
		for _, t := range a.due() {
			start := time.Now()
			if lockTables(a.ctx, []*tracked{t}) != nil {
				return
			}
			a.mu.Lock()
			due := a.isDue(t)
			t.eager = false
			a.mu.Unlock()
			if due {
				_, _ = a.catchUp([]*tracked{t}, nil) // The table keeps the error.
			}
			unlockTables([]*tracked{t})
			if !a.space.Busy() {
				background.Sleep(a.ctx, min(4*time.Since(start), applyEvery))
			}
		}
	}
}

func (a *applier) isDue(t *tracked) bool {
	return t.verified != "" && !a.choices.Paused && t.pendingBefore(a.receiver.cursor.position) && time.Now().After(t.retryAt) &&
		(t.eager || t.bucket.Full(a.receiver.cursor.position) || time.Since(t.appliedAt) >= latencyTarget)
}

// arrived notes a transaction's change to a table. The caller holds mu.
func (r *registry) arrived(t *tracked, commit uint64) {
	if t.latest == commit {
		return
	}
	now := time.Now()
	if t.eager = now.Sub(t.changedAt) > lull && now.Sub(t.readAt) < readLately; t.eager {
		r.applies.raise()
	}
	t.changedAt, t.latest = now, commit
}

// toApply is the likely time for the transactions that commit before a position. The caller holds mu.
func (t *tracked) toApply(position uint64) time.Duration {
	return time.Duration(t.bucket.Bytes(position)) * cmp.Or(t.perByte, firstPerByte)
}

// due lists the tables to apply, oldest first, and frees what the buckets need no longer keep.
func (a *applier) due() (tables []*tracked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range a.tables {
		if t.bucket != nil {
			t.bucket.Forget(a.keep)
		}
		if a.isDue(t) {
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
