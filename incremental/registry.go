package incremental

import (
	"context"
	"errors"
	"sync"
	"time"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/source"
	"accelproxy/internal/panics"
)

const (
	// The longest pauses after a failure that may pass, and after one that only a change on the source can mend.
	passingPause, lastingPause = 6 * time.Second, time.Hour
)

// registry is the tables, which all parts of a Keeper share.
type registry struct {
	*upstream
	side
	space *bucket.Space
	// surveys wakes the surveyor, and applies the applier.
	surveys, applies signal

	ctx   context.Context
	tasks sync.WaitGroup

	// mu guards what follows, the tables' fields, and the fields that each part marks. It is one lock because a
	// record moves the cursor and the buckets together. It is never held across I/O, except to spill.
	mu      sync.Mutex
	tables  map[uint32]*tracked
	choices choices
	catalog catalog
	// retired names tables in the store that go with the next checkpoint, which would leave them stale.
	retired []string
}

// spawn runs a task, unless the Keeper is closing.
func (r *registry) spawn(task func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() == nil {
		r.tasks.Go(task)
	}
	return r.ctx.Err() == nil
}

// The caller of each method below holds mu.

func (r *registry) track(e source.Entry) *tracked {
	t := newTracked(e)
	r.tables[e.OID] = t
	return t
}

// discard forgets a table's copy and ends its job.
func (r *registry) discard(t *tracked) {
	if t.job != nil {
		t.job.cancel(context.Canceled)
	}
	r.dropCopy(t)
}

// dropCopy is discard for the job itself.
func (r *registry) dropCopy(t *tracked) {
	r.retire(t)
	r.dropPartial(t)
	if t.bucket != nil {
		t.bucket.Close()
		t.bucket = nil
	}
	r.surveys.raise()
}

// retire gives up a table's rows, and keeps its bucket for their reload.
func (r *registry) retire(t *tracked) {
	if t.loaded != nil {
		r.retired = append(r.retired, t.loaded.Table.Name)
	}
	t.loaded, t.verified, t.size = nil, "", measured{}
}

// fail records why work on a table failed, and delays the next try. A panic costs the table its copy.
func (r *registry) fail(t *tracked, err error) {
	if t.trouble != err.Error() {
		r.logger.Warn("cannot update a table", "table", t.entry.Names[0].String(), "cause", err)
	}
	panicked := errors.Is(err, panics.ErrInternal)
	t.trouble, t.unfit = err.Error(), panicked || errors.Is(err, errUnfit)
	if t.pauses.MaxInterval = passingPause; t.unfit {
		t.pauses.MaxInterval = lastingPause
	}
	t.retryAt = time.Now().Add(t.pauses.NextBackOff())
	t.failures++
	if panicked {
		t.noteReload(err.Error())
		r.discard(t)
		t.retryAt = time.Now().Add(lastingPause)
	}
}
