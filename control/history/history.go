package history

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// MaxShapes is how many shapes are remembered; the one unused for longest goes first.
const MaxShapes = 5000

// Side is the work that one engine has done.
type Side struct {
	Calls int64
	Time  time.Duration
}

// Mean is the time of one call, or zero.
func (s Side) Mean() time.Duration { return s.Time / time.Duration(max(s.Calls, 1)) }

// Totals count executions since the proxy started.
type Totals struct {
	Accelerator, Source Side
	// Saved estimates how much longer the source would have taken. It can be negative.
	Saved time.Duration
}

func (t *Totals) add(e *Execution, saved time.Duration) {
	side := &t.Source
	if e.Accelerated {
		side = &t.Accelerator
	}
	side.Calls++
	side.Time += e.Elapsed
	t.Saved += saved
}

// Query is what is known of one shape as one role ran it. Accelerated and the reason tell of its latest run.
type Query struct {
	Shape                  uint64
	Text, Role             string
	Accelerated            bool
	Reason, Detail, Advice string
	Last                   time.Time
	Totals

	text func() string
}

// Route names the engine of the latest run.
func (q Query) Route() string { return Route(q.Accelerated) }

// Route names an engine.
func Route(accelerated bool) string {
	if accelerated {
		return "accelerator"
	}
	return "source"
}

type key struct {
	shape uint64
	role  string
}

// History is made by New or Open.
type History struct {
	mu        sync.Mutex
	queries   *simplelru.LRU[key, *Query]
	totals    Totals
	running   map[*run]struct{}
	observers []func(Execution)

	saving  sync.Mutex
	path    string
	choices atomic.Pointer[choices]
}

// New returns a history whose choices last as long as the process.
func New() *History {
	h := &History{running: map[*run]struct{}{}}
	h.queries, _ = simplelru.NewLRU[key, *Query](MaxShapes, nil) // fails only for a size below 1
	h.choices.Store(&choices{Version: formatVersion})
	return h
}

// Observe has every later execution passed to observer, which must not block.
func (h *History) Observe(observer func(Execution)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.observers = append(h.observers, observer)
}

// Record notes an execution. It runs on the relay's event loop, so it never parses.
func (h *History) Record(e Execution) {
	if e.Own {
		return
	}
	h.mu.Lock()
	q, known := h.queries.Get(key{e.Shape, e.Role})
	if !known {
		q = &Query{Shape: e.Shape, Role: strings.Clone(e.Role), text: lazyText(e.SQL)}
		h.queries.Add(key{q.Shape, q.Role}, q)
	}
	var saved time.Duration
	switch {
	case e.Accelerated && q.Source.Calls > 0:
		saved = q.Source.Mean() - e.Elapsed
	case e.Accelerated && e.Estimate > 0:
		saved = e.Estimate - e.Elapsed
	}
	q.add(&e, saved)
	h.totals.add(&e, saved)
	q.Accelerated, q.Reason, q.Detail, q.Advice, q.Last = e.Accelerated, e.Reason, e.Detail, e.Advice, time.Now()
	observers := h.observers
	h.mu.Unlock()
	for _, observe := range observers {
		observe(e)
	}
}

// Queries lists the remembered shapes, the most recently run last.
func (h *History) Queries() []Query {
	h.mu.Lock()
	queries := make([]Query, 0, h.queries.Len())
	for _, q := range h.queries.Values() {
		queries = append(queries, *q)
	}
	h.mu.Unlock()
	for i := range queries {
		queries[i].Text = queries[i].text()
	}
	return queries
}

// Totals also counts the shapes that have been forgotten.
func (h *History) Totals() Totals {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.totals
}
