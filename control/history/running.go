package history

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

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
	// Started is set by Start.
	Started time.Time
}

type run struct {
	Running
	cancel context.CancelCauseFunc
}

// Start lists a query until done is called. Cancel and done end the returned context.
func (h *History) Start(ctx context.Context, query Running) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	query.Started = time.Now()
	r := &run{query, cancel}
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
	var queries []Running
	h.mu.Lock()
	for r := range h.running {
		queries = append(queries, r.Running)
	}
	h.mu.Unlock()
	for i := range queries {
		queries[i].SQL = Text(queries[i].SQL)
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
