package history

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/internal/sqltext"
	"accelproxy/priority"
)

// ErrCancelled is the cause with which Cancel ends a query's context. It is fit to send to the client.
var ErrCancelled = &pgconn.PgError{Severity: "ERROR", Code: "57014", Message: "canceling statement due to user request"}

// Running is a query on the accelerator.
type Running struct {
	// PID is the process id of its client's backend.
	PID       uint32
	Role, SQL string
	Priority  priority.Level
	// Started is set by Start, and Shape by Running.
	Shape   uint64
	Started time.Time
}

type run struct {
	Running
	cancel context.CancelCauseFunc
	// describe is worked out once, however often a long query is listed.
	describe func() (shape uint64, text string)
}

// Start lists a query until done is called. Cancel and done end the returned context.
func (h *History) Start(ctx context.Context, query Running) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	query.Started = time.Now()
	r := &run{query, cancel, sync.OnceValues(func() (uint64, string) { return sqltext.Shape([]byte(query.SQL)), Text(query.SQL) })}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running[r] = struct{}{}
	return ctx, func() {
		cancel(nil)
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.running, r)
	}
}

// Running lists the queries on the accelerator, oldest first and without literals.
func (h *History) Running() []Running {
	h.mu.Lock()
	runs := slices.Collect(maps.Keys(h.running))
	h.mu.Unlock()
	var queries []Running
	for _, r := range runs {
		query := r.Running
		query.Shape, query.SQL = r.describe()
		queries = append(queries, query)
	}
	slices.SortFunc(queries, func(a, b Running) int { return a.Started.Compare(b.Started) })
	return queries
}

// Cancel ends one client's accelerated queries, and reports whether it had any.
func (h *History) Cancel(pid uint32) (found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for r := range h.running {
		if r.PID == pid {
			r.cancel(ErrCancelled)
			found = true
		}
	}
	return found
}
