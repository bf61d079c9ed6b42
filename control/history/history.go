package history

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// MaxShapes is how many shapes are remembered; the one unused for longest goes first.
	MaxShapes = 5000
	// longBudget bounds the bytes of the statements that are longer than maxText. They push out only each other.
	longBudget = 8 << 20
)

type key struct {
	shape uint64
	role  string
}

type entry struct {
	Profile
	text func() string
	// long is the statement's size if it counts against longBudget.
	long int
}

// History is made by New or Open.
type History struct {
	mu        sync.Mutex
	queries   *simplelru.LRU[key, *entry]
	long      int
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
	h.queries, _ = simplelru.NewLRU(MaxShapes, func(_ key, e *entry) { h.long -= e.long }) // fails only for a size below 1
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
func (h *History) Record(e Execution) { h.RecordAt(e, time.Now()) }

// RecordAt is Record for an execution that ended at a given time.
func (h *History) RecordAt(e Execution, now time.Time) {
	if e.Own {
		return
	}
	h.mu.Lock()
	q, known := h.queries.Get(key{e.Shape, e.Role})
	if !known {
		q = &entry{Profile: Profile{Query: Query{Shape: e.Shape, Role: strings.Clone(e.Role), First: now}}, text: lazyText(e.SQL)}
		h.admit(q, len(e.SQL))
	}
	h.totals.Add(q.add(&e, now), 1)
	observers := h.observers
	h.mu.Unlock()
	for _, observe := range observers {
		observe(e)
	}
}

// admit adds a shape whose statement has so many bytes. The caller holds mu.
func (h *History) admit(q *entry, size int) {
	if size > maxText && size <= maxSQL {
		q.long, h.long = size, h.long+size
	}
	if h.long > longBudget {
		for _, old := range h.queries.Values() {
			if old.long > 0 && h.long > longBudget*3/4 { // Some room spares the next few this search.
				h.queries.Remove(key{old.Shape, old.Role})
			}
		}
	}
	h.queries.Add(key{q.Shape, q.Role}, q)
}

// Queries lists the shapes that have run in the last week, the most recently run last.
func (h *History) Queries() []Query { return h.QueriesOver(Week) }

// QueriesOver lists those that have run in a range, with their totals for it.
func (h *History) QueriesOver(r Range) (queries []Query) {
	var texts []func() string
	now := time.Now()
	h.mu.Lock()
	for _, e := range h.queries.Values() {
		if q := e.over(r, now); q.Recent.Calls() > 0 {
			queries, texts = append(queries, q), append(texts, e.text)
		}
	}
	h.mu.Unlock()
	for i, text := range texts {
		queries[i].Text = cut(text())
	}
	return queries
}

// Profiles returns one shape's, a role at a time, with their totals for a range. The most recently run comes last.
func (h *History) Profiles(shape uint64, r Range) []Profile {
	return h.profiles(r, func(q *Query) bool { return q.Shape == shape })
}

// Export returns the profiles of the last week, for Import.
func (h *History) Export() []Profile {
	return h.profiles(Week, func(q *Query) bool { return time.Since(q.Last) < Week.Length() })
}

// profiles takes the lock for one at a time, since the relay waits for it.
func (h *History) profiles(r Range, wanted func(*Query) bool) (profiles []Profile) {
	h.mu.Lock()
	entries := h.queries.Values()
	h.mu.Unlock()
	for _, e := range entries {
		h.mu.Lock()
		if !wanted(&e.Query) {
			h.mu.Unlock()
			continue
		}
		p := e.clone()
		h.mu.Unlock()
		p.Query, p.FullText = p.over(r, time.Now()), e.text()
		profiles = append(profiles, p)
	}
	return profiles
}

// Import takes up the profiles of an earlier process, before any is recorded. They do not count in Totals.
func (h *History) Import(profiles []Profile) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range profiles {
		if !h.queries.Contains(key{p.Shape, p.Role}) {
			h.admit(&entry{Profile: p, text: func() string { return p.FullText }}, min(len(p.FullText), maxSQL))
		}
	}
}

// Totals count since the proxy started, with the shapes that have been forgotten.
func (h *History) Totals() Totals {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.totals
}
