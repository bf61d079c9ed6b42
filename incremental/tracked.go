package incremental

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/internal/replica"
)

// tracked is a source table that has been chosen for the copy.
type tracked struct {
	oid uint32
	// lock is held by whoever changes the table's rows, or needs them to stay as they are.
	lock chan struct{}

	entry source.Entry
	// bucket is nil unless there is a copy or one is being made.
	bucket   *bucket.Bucket
	relation *changelog.Relation
	// membership is the one under which the bucket has had every change.
	membership string
	// loaded is nil until the first copy has caught up.
	loaded    *loaded
	appliedAt time.Time
	// partial is a first copy to the cluster that is under way, or can be resumed.
	partial *partial
	// merged sees the transactions that the bucket can no longer tell apart.
	merged source.Snapshot
	// readAt is when a query last asked for it, and changedAt when a change last arrived. eager has its bucket
	// applied at once.
	readAt, changedAt time.Time
	eager             bool
	// latest is the commit of that change.
	latest uint64
	// perByte is what its latest large batch took to apply.
	perByte time.Duration
	// verified is the fingerprint that loaded is known to be right for; "" when the catalog has moved on.
	verified string
	// suspect asks for a look at the catalog, because a query has seen another fingerprint.
	suspect  bool
	disabled bool

	job *job
	// trouble is why the last job or apply failed; unfit is set when no retry can help.
	trouble  string
	unfit    bool
	failures int
	pauses   *backoff.ExponentialBackOff
	retryAt  time.Time
	size     measured
	reload   *replica.Reload
}

// job is a load or a healing in progress.
type job struct {
	cancel context.CancelCauseFunc
	// copying is set while it holds a lock on the source, and finishing once its bucket must survive a crash.
	copying, finishing bool
	progress           float64
	// spent is the time that it has read the source.
	spent time.Duration
}

// loaded is a table in the store. It never changes; an apply makes another.
type loaded struct {
	*layout
	progress
	pinned replica.Table
}

// progress is saved in the same transaction as the rows.
type progress struct {
	// Next divides the table's transactions: just those that commit before it are applied.
	Next   uint64
	Rows   int64
	Bounds []replica.Column
	// Witness covers the applied transactions, which the checkpoint's may not.
	Witness witness
	// Seen sees all of them.
	Seen source.Snapshot
	// Migrations counts the changes of layout.
	Migrations int
}

func newLoaded(l *layout, p progress) *loaded {
	h := &loaded{l, p, replica.Table{Name: l.Table.Name, Rows: p.Rows, Columns: make(map[int16]replica.Column, len(p.Bounds))}}
	for i, c := range l.Table.Columns {
		h.pinned.Columns[c.Number] = p.Bounds[i]
	}
	return h
}

func newTracked(e source.Entry) *tracked {
	return &tracked{oid: e.OID, lock: make(chan struct{}, 1), entry: e, pauses: doubling(50*time.Millisecond, passingPause)}
}

// oldest returns the table's first unapplied change. The caller holds mu.
func (t *tracked) oldest() (bucket.Part, bool) {
	if t.bucket == nil {
		return bucket.Part{}, false
	}
	return t.bucket.Oldest()
}

// pendingBefore reports an unapplied transaction that commits before a position. The caller holds mu.
func (t *tracked) pendingBefore(position uint64) bool {
	part, ok := t.oldest()
	return ok && part.Commit < position
}

// lockTables takes all the tables' locks or none. The tables are in order of OID, so that no two callers deadlock.
func lockTables(ctx context.Context, tables []*tracked) error {
	for i, t := range tables {
		select {
		case t.lock <- struct{}{}:
			continue
		default:
		}
		select {
		case t.lock <- struct{}{}:
		case <-ctx.Done():
			unlockTables(tables[:i])
			return context.Cause(ctx)
		}
	}
	return nil
}

func unlockTables(tables []*tracked) {
	for _, t := range tables {
		<-t.lock
	}
}
