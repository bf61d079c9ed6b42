package incremental

import (
	"context"
	"time"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/internal/replica"
)

// tracked is a source table that has been chosen for the copy.
type tracked struct {
	oid uint32
	// turn is held by whoever changes the table's rows, or needs them to stay as they are.
	turn chan struct{}

	entry source.Entry
	// bucket is nil unless there is a copy or one is being made.
	bucket   *bucket.Bucket
	relation *changelog.Relation
	// membership is the one under which the bucket has had every change.
	membership string
	// held is nil until the first copy has caught up.
	held      *held
	appliedAt time.Time
	// verified is the fingerprint that held is known to be right for; "" when the catalog has moved on.
	verified string
	// suspect asks for a look at the catalog, because a query has seen another fingerprint.
	suspect  bool
	disabled bool

	job *job
	// trouble is why the last job or apply failed; unfit is set when no retry can help.
	trouble  string
	unfit    bool
	failures int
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

// held is a table in the store. It never changes; an apply makes another.
type held struct {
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
}

func newHeld(l *layout, p progress) *held {
	h := &held{l, p, replica.Table{Name: l.Table.Name, Rows: p.Rows, Columns: make(map[int16]replica.Column, len(p.Bounds))}}
	for i, c := range l.Table.Columns {
		h.pinned.Columns[c.Number] = p.Bounds[i]
	}
	return h
}

func (k *Keeper) track(e source.Entry) *tracked {
	t := &tracked{oid: e.OID, turn: make(chan struct{}, 1), entry: e}
	k.tables[e.OID] = t
	return t
}

// discard forgets a table's copy and ends its job. The caller holds mu.
func (k *Keeper) discard(t *tracked) {
	if t.job != nil {
		t.job.cancel(context.Canceled)
	}
	k.dropCopy(t)
}

// dropCopy is discard for the job itself.
func (k *Keeper) dropCopy(t *tracked) {
	k.retire(t)
	if t.bucket != nil {
		t.bucket.Close()
		t.bucket = nil
	}
	k.surveys.raise()
}

// retire gives up a table's rows, and keeps its bucket for their reload. The caller holds mu.
func (k *Keeper) retire(t *tracked) {
	if t.held != nil {
		k.ledger.retired = append(k.ledger.retired, t.held.Table.Name)
	}
	t.held, t.verified, t.size = nil, "", measured{}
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

// takeTurns takes all the tables' turns or none. The tables are in order of OID, so that no two callers deadlock.
func takeTurns(ctx context.Context, tables []*tracked) error {
	for i, t := range tables {
		select {
		case t.turn <- struct{}{}:
			continue
		default:
		}
		select {
		case t.turn <- struct{}{}:
		case <-ctx.Done():
			endTurns(tables[:i])
			return context.Cause(ctx)
		}
	}
	return nil
}

func endTurns(tables []*tracked) {
	for _, t := range tables {
		<-t.turn
	}
}
