package priority

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
)

const (
	levels         = int(Critical) + 1
	defaultWaiting = 256
)

// Limits bound a Queue. Zero is the default.
type Limits struct {
	// Slots is the most work that runs at one level, and Waiting the most that waits there.
	Slots, Waiting int
}

// Queue admits work. Each level has its own slots, so no level can starve another of them.
type Queue struct {
	limits  Limits
	mutex   sync.Mutex
	running [levels]int
	waiting [levels][]*Ticket
}

// NewQueue makes an empty queue.
func NewQueue(limits Limits) *Queue {
	limits.Slots = cmp.Or(limits.Slots, max(4, runtime.GOMAXPROCS(0)))
	limits.Waiting = cmp.Or(limits.Waiting, defaultWaiting)
	return &Queue{limits: limits}
}

// Ticket is one piece of work's claim on a slot.
type Ticket struct {
	queue *Queue
	level Level
	// admitted is nil without a claim, open while the ticket waits, and closed while it runs.
	admitted chan struct{}
	pauses   int
	left     bool
}

// Enter waits for a slot, or fails at once if too many are waiting.
func (q *Queue) Enter(ctx context.Context, level Level) (*Ticket, error) {
	q.mutex.Lock()
	if len(q.waiting[level]) >= q.limits.Waiting {
		q.mutex.Unlock()
		return nil, fmt.Errorf("the accelerator's queue is full: %d %s queries are waiting", q.limits.Waiting, level)
	}
	t := &Ticket{queue: q, level: level}
	admitted := t.claim(len(q.waiting[level]))
	q.mutex.Unlock()
	if err := wait(ctx, admitted); err != nil {
		t.Leave()
		return nil, err
	}
	return t, nil
}

// Counts gives the work that waits and runs, by level.
func (q *Queue) Counts() (queued, running [levels]int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for level, waiting := range q.waiting {
		queued[level] = len(waiting)
	}
	return queued, q.running
}

// Pause gives up the slot until Resume. Pauses nest.
func (t *Ticket) Pause() {
	t.queue.mutex.Lock()
	defer t.queue.mutex.Unlock()
	t.pauses++
	t.yield()
}

// Resume waits for a slot again, ahead of work that has not started.
func (t *Ticket) Resume(ctx context.Context) error {
	t.queue.mutex.Lock()
	if t.pauses--; t.pauses > 0 || t.left {
		t.queue.mutex.Unlock()
		return context.Cause(ctx)
	}
	admitted := t.claim(0)
	t.queue.mutex.Unlock()
	return wait(ctx, admitted)
}

// Leave ends the work.
func (t *Ticket) Leave() {
	t.queue.mutex.Lock()
	defer t.queue.mutex.Unlock()
	t.left = true
	t.yield()
}

func (t *Ticket) claim(place int) <-chan struct{} {
	t.admitted = make(chan struct{})
	t.queue.waiting[t.level] = slices.Insert(t.queue.waiting[t.level], place, t)
	t.queue.admit(t.level)
	return t.admitted
}

func (t *Ticket) yield() {
	if t.admitted == nil {
		return
	}
	q := t.queue
	if place := slices.Index(q.waiting[t.level], t); place >= 0 {
		q.waiting[t.level] = slices.Delete(q.waiting[t.level], place, place+1)
		close(t.admitted)
	} else {
		q.running[t.level]--
	}
	t.admitted = nil
	q.admit(t.level)
}

func (q *Queue) admit(level Level) {
	for len(q.waiting[level]) > 0 && q.running[level] < q.limits.Slots {
		close(q.waiting[level][0].admitted)
		q.waiting[level] = q.waiting[level][1:]
		q.running[level]++
	}
}

func wait(ctx context.Context, admitted <-chan struct{}) error {
	select {
	case <-admitted:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
