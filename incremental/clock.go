package incremental

import (
	"cmp"
	"context"
	"time"

	"accelproxy/incremental/source"
	"accelproxy/internal/background"
)

const (
	clockEvery = 200 * time.Millisecond
	// flushAgain repeats a request to flush the WAL, which may have failed.
	flushAgain = 250 * time.Millisecond
	// sourceTimeout bounds a short statement on a connection that has died in silence.
	sourceTimeout = 30 * time.Second
)

// clock relates the log to time.
type clock struct {
	moment source.Moment
	// skew is our clock less the source's.
	skew time.Duration
	// current is a time before which every commit has been received. It becomes asked once the cursor reaches goal.
	current, asked time.Time
	goal           uint64
}

func (c *clock) reached(at time.Time) {
	if at.After(c.current) {
		c.current = at
	}
}

func (r *receiver) clockLoop() {
	for ok := true; ok; ok = background.Sleep(r.ctx, clockEvery) {
		ctx, cancel := context.WithTimeout(r.ctx, sourceTimeout)
		r.tick(ctx)
		cancel()
	}
}

func (r *receiver) tick(ctx context.Context) {
	before, asked := r.where(), time.Now()
	m, err := r.db.Now(ctx)
	if err != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &r.clock
	c.moment, c.skew = m, asked.Sub(m.Clock)
	if m.Origin != r.cursor.Origin {
		return
	}
	if before.Origin == m.Origin && before.Witness.Until > m.Insert {
		r.restart("the source has been put back to an earlier state", m.Origin, 0)
	}
	r.compact(m.Snapshot)
	if r.currentAsOf(); c.asked.IsZero() {
		c.asked, c.goal = asked, m.RecordEnd(m.Insert)
	} else if time.Since(c.asked) > time.Second {
		r.requestFlush(c.goal)
	}
}

// currentAsOf returns a time before which every commit has been received. The caller holds mu.
func (r *receiver) currentAsOf() time.Time {
	if c := &r.clock; !c.asked.IsZero() && r.cursor.reached(c.goal) {
		c.reached(c.asked)
		c.asked = time.Time{}
	}
	return r.clock.current
}

// lag is the most that can have passed since the table's oldest unapplied commit. The caller holds mu.
func (r *receiver) lag(t *tracked) time.Duration {
	since := r.currentAsOf()
	if part, ok := t.oldest(); ok {
		if committed := time.UnixMicro(part.Micros).Add(r.clock.skew); committed.Before(since) {
			since = committed
		}
	}
	return time.Since(since)
}

// backlog is how long the log, or a bucket that is due because it is full, has been behind the source. A small
// bucket may wait by design. The caller holds mu.
func (r *receiver) backlog() (longest time.Duration) {
	if since := cmp.Or(r.currentAsOf(), r.clock.asked); !since.IsZero() {
		longest = time.Since(since)
	}
	for _, t := range r.tables {
		if t.loaded != nil && t.bucket.Full(r.cursor.position) {
			longest = max(longest, r.lag(t))
		}
	}
	return longest
}

func (r *receiver) where() cursor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cursor
}

// await returns when the log has been read up to a position.
func (r *receiver) await(ctx context.Context, position uint64) error {
	var again *time.Ticker
	for {
		r.mu.Lock()
		if r.cursor.reached(position) {
			r.mu.Unlock()
			return nil
		}
		if r.cursor.advanced == nil {
			r.cursor.advanced = make(chan struct{})
		}
		advanced := r.cursor.advanced
		r.mu.Unlock()
		if again == nil {
			// Waiting first for the source to flush by itself would cost a millisecond, the least that a timer takes.
			r.requestFlush(position)
			again = time.NewTicker(flushAgain)
			defer again.Stop()
		}
		select {
		case <-advanced:
		case <-again.C:
			r.requestFlush(position)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (r *receiver) requestFlush(position uint64) {
	for old := r.flushTo.Load(); old < position && !r.flushTo.CompareAndSwap(old, position); {
		old = r.flushTo.Load()
	}
	r.flushes.raise()
}

// flushLoop lets all waiters share one flush of the source's WAL.
func (r *receiver) flushLoop() {
	for r.flushes.wait(r.ctx, time.Hour) {
		if position := r.flushTo.Swap(0); position > r.where().position {
			ctx, cancel := context.WithTimeout(r.ctx, sourceTimeout)
			_ = r.db.FlushWAL(ctx, position) // The waiters ask again.
			cancel()
		}
	}
}
