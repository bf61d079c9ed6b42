package priority

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	levels          = int(Critical) + 1
	defaultWaiting  = 256
	defaultPatience = 250 * time.Millisecond
	// Outranked work runs one piece at a time, unless its level has stood still for longWait times the patience.
	longWait = 20
	// Low work counts as outranked for this many times the patience after a higher level has run. The kernel gives
	// every demoted thread a time slice or so, which a short query would feel if there were many.
	cooldown = 8
)

// Limits bound a Queue. Zero is the default.
type Limits struct {
	// Slots is the most work that runs at one level, and Waiting the most that waits there.
	Slots, Waiting int
	// Patience is how long work waits for higher levels to finish before it starts beside them.
	Patience time.Duration
}

// Queue admits work, and has the operating system preempt work that is outranked. Each level has its own slots,
// and outranked work keeps a small share of the processors, so nothing starves.
type Queue struct {
	limits           Limits
	mutex            sync.Mutex
	running, waiting [levels][]*Ticket
	beside           []*Ticket
	// moved is when work last started or ended at each level.
	moved  [levels]time.Time
	paused int
	crew   crew
}

// NewQueue makes an empty queue.
func NewQueue(limits Limits) *Queue {
	limits.Slots = cmp.Or(limits.Slots, max(4, runtime.GOMAXPROCS(0)/4))
	limits.Waiting = cmp.Or(limits.Waiting, defaultWaiting)
	limits.Patience = cmp.Or(limits.Patience, defaultPatience)
	return &Queue{limits: limits}
}

// Run waits for a slot and does the work on a thread of its own. It fails at once if too many are waiting.
func (q *Queue) Run(ctx context.Context, level Level, work func(*Ticket) error) error {
	t := &Ticket{queue: q, level: level, arrived: time.Now()}
	defer t.leave()
	q.mutex.Lock()
	if len(q.waiting[level]) >= q.limits.Waiting {
		q.mutex.Unlock()
		return fmt.Errorf("the accelerator's queue is full: %d %s queries are waiting", q.limits.Waiting, level)
	}
	admitted := t.claim(len(q.waiting[level]))
	q.mutex.Unlock()
	if err := t.wait(ctx, admitted); err != nil {
		return err
	}
	return t.run(func() error { return work(t) })
}

// RunBeside does long work that limits itself, such as a load. It takes no slot and holds nothing up,
// but higher levels preempt it.
func (q *Queue) RunBeside(level Level, work func() error) error {
	t := &Ticket{queue: q, level: level}
	q.mutex.Lock()
	q.beside = append(q.beside, t)
	q.mutex.Unlock()
	return t.run(work)
}

// Counts gives the work that waits and runs, by level.
func (q *Queue) Counts() (queued, running [levels]int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for level := range levels {
		queued[level], running[level] = len(q.waiting[level]), len(q.running[level])
	}
	return queued, running
}

// top is the highest level at which work runs.
func (q *Queue) top() Level {
	level := Critical
	for level > Low && len(q.running[level]) == 0 {
		level--
	}
	return level
}

// holdBack is how long work is first in line at a level before it starts.
func (q *Queue) holdBack(level Level) time.Duration {
	outranked := level < q.top()
	lately := level == Low && time.Since(slices.MaxFunc(q.moved[Low+1:], time.Time.Compare)) < cooldown*q.limits.Patience
	switch {
	case (outranked || lately) && len(q.running[level]) > 0:
		return longWait * q.limits.Patience
	case outranked:
		return q.limits.Patience
	}
	return 0
}

// admit starts what may start, after any change.
func (q *Queue) admit() {
	for level := Critical; level >= Low; level-- {
		for len(q.waiting[level]) > 0 && len(q.running[level]) < q.limits.Slots {
			t := q.waiting[level][0]
			if t.late = level < q.top(); !t.resuming && min(time.Since(t.arrived), time.Since(q.moved[level])) < q.holdBack(level) {
				break
			}
			q.preempt(level)
			q.moved[level] = time.Now()
			q.waiting[level], q.running[level] = q.waiting[level][1:], append(q.running[level], t)
			close(t.admitted)
		}
	}
	// Late work gets no workers of its own, since they could not be told from those of the level above.
	teams := q.paused
	for _, running := range q.running {
		for _, t := range running {
			if !t.late {
				teams++
			}
		}
	}
	q.crew.resize(teams)
}

// preempt demotes what work that is about to start outranks. Workers take any query's tasks, so they are
// demoted only when all that they can be serving is outranked.
func (q *Queue) preempt(level Level) {
	var outranked []*Ticket
	if level > q.top() {
		outranked = slices.Concat(q.running[:]...)
	}
	queries := len(outranked)
	for _, t := range q.beside {
		if t.level < level {
			outranked = append(outranked, t)
		}
	}
	steps := demotion(len(outranked))
	for _, t := range outranked {
		t.thread.demote(steps)
	}
	if queries > 0 {
		q.crew.demote(steps)
	}
}
