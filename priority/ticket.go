package priority

import (
	"context"
	"slices"
	"time"
)

// Ticket is one piece of work's claim on a slot.
type Ticket struct {
	queue  *Queue
	level  Level
	thread *thread
	// admitted is nil without a claim, open while the ticket waits, and closed while it runs.
	admitted chan struct{}
	arrived  time.Time
	pauses   int
	// late is set if it started beside a higher level, and resuming once it has been paused.
	late, resuming bool
}

// Pause gives up the slot until Resume, which must come before the work ends. Pauses nest.
func (t *Ticket) Pause() {
	q := t.queue
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if t.pauses++; t.pauses == 1 {
		q.paused++
		t.yield()
	}
}

// Resume waits for a slot again, ahead of work that has not started.
func (t *Ticket) Resume(ctx context.Context) error {
	q := t.queue
	q.mutex.Lock()
	if t.pauses--; t.pauses > 0 {
		q.mutex.Unlock()
		return context.Cause(ctx)
	}
	q.paused--
	t.resuming = true
	admitted := t.claim(0)
	q.mutex.Unlock()
	return t.wait(ctx, admitted)
}

func (t *Ticket) claim(place int) <-chan struct{} {
	t.admitted = make(chan struct{})
	t.queue.waiting[t.level] = slices.Insert(t.queue.waiting[t.level], place, t)
	t.queue.admit()
	return t.admitted
}

func (t *Ticket) wait(ctx context.Context, admitted <-chan struct{}) error {
	q := t.queue
	for {
		select {
		case <-admitted:
			q.mutex.Lock()
			t.fallInLine()
			q.mutex.Unlock()
			return context.Cause(ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(q.limits.Patience):
			q.mutex.Lock()
			q.admit()
			q.mutex.Unlock()
		}
	}
}

func (t *Ticket) run(work func() error) (err error) {
	onThread(t.adopt, func() { err = work() }, t.leave)
	return err
}

func (t *Ticket) adopt(th *thread) {
	t.queue.mutex.Lock()
	defer t.queue.mutex.Unlock()
	t.thread = th
	t.fallInLine()
}

// fallInLine demotes work that starts while a higher level runs.
func (t *Ticket) fallInLine() {
	if q := t.queue; t.level < q.top() {
		t.thread.demote(demotion(len(q.running[t.level])))
	}
}

// Leave gives up the slot for good. Work that cannot be stopped at once calls it when nobody waits for its result.
func (t *Ticket) Leave() {
	t.queue.mutex.Lock()
	defer t.queue.mutex.Unlock()
	t.yield()
}

func (t *Ticket) leave() {
	t.queue.mutex.Lock()
	defer t.queue.mutex.Unlock()
	t.thread = nil
	t.queue.beside = slices.DeleteFunc(t.queue.beside, t.is)
	t.yield()
}

func (t *Ticket) is(other *Ticket) bool { return t == other }

func (t *Ticket) yield() {
	if t.admitted == nil {
		return
	}
	q := t.queue
	if slices.Contains(q.waiting[t.level], t) {
		close(t.admitted)
	} else {
		q.moved[t.level] = time.Now()
	}
	q.waiting[t.level], q.running[t.level] = slices.DeleteFunc(q.waiting[t.level], t.is), slices.DeleteFunc(q.running[t.level], t.is)
	t.admitted = nil
	q.admit()
}
