package incremental

import (
	"context"
	"time"

	"accelproxy/incremental/source"
)

const (
	clockEvery = 200 * time.Millisecond
	// nudgeAgain repeats a nudge that has failed.
	nudgeAgain = 250 * time.Millisecond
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

func (k *Keeper) clockLoop() {
	for ok := true; ok; ok = sleep(k.ctx, clockEvery) {
		ctx, cancel := context.WithTimeout(k.ctx, sourceTimeout)
		k.tick(ctx)
		k.yield(ctx)
		cancel()
	}
}

func (k *Keeper) tick(ctx context.Context) {
	before, asked := k.where(), time.Now()
	m, err := k.db.Now(ctx)
	if err != nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	c := &k.clock
	c.moment, c.skew = m, asked.Sub(m.Clock)
	if m.Origin != k.cursor.origin {
		return
	}
	if before.origin == m.Origin && before.position > m.Insert {
		k.restart("the source has gone back in time", m.Origin, 0)
	}
	if k.currentAsOf(); c.asked.IsZero() {
		c.asked, c.goal = asked, m.RecordEnd(m.Insert)
	} else if time.Since(c.asked) > time.Second {
		k.nudge(c.goal)
	}
}

// currentAsOf returns a time before which every commit has been received. The caller holds mu.
func (k *Keeper) currentAsOf() time.Time {
	if c := &k.clock; !c.asked.IsZero() && k.cursor.position >= c.goal {
		c.reached(c.asked)
		c.asked = time.Time{}
	}
	return k.clock.current
}

// lag is the most that can have passed since the table's oldest unapplied commit. The caller holds mu.
func (k *Keeper) lag(t *tracked) time.Duration {
	since := k.currentAsOf()
	if part, ok := t.oldest(); ok {
		if committed := time.UnixMicro(part.Micros).Add(k.clock.skew); committed.Before(since) {
			since = committed
		}
	}
	return time.Since(since)
}

func (k *Keeper) where() cursor {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.cursor
}

// await returns when the log has been read up to a position.
func (k *Keeper) await(ctx context.Context, position uint64) error {
	var nudge *time.Ticker
	for {
		k.mu.Lock()
		if k.cursor.position >= position {
			k.mu.Unlock()
			return nil
		}
		if k.cursor.advanced == nil {
			k.cursor.advanced = make(chan struct{})
		}
		advanced := k.cursor.advanced
		k.mu.Unlock()
		if nudge == nil {
			// Waiting first for the source to flush by itself would cost a millisecond, the least that a timer takes.
			k.nudge(position)
			nudge = time.NewTicker(nudgeAgain)
			defer nudge.Stop()
		}
		select {
		case <-advanced:
		case <-nudge.C:
			k.nudge(position)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (k *Keeper) nudge(position uint64) {
	for old := k.nudgeTo.Load(); old < position && !k.nudgeTo.CompareAndSwap(old, position); {
		old = k.nudgeTo.Load()
	}
	k.nudges.raise()
}

// nudgeLoop lets all waiters share one flush of the source's WAL.
func (k *Keeper) nudgeLoop() {
	for k.nudges.wait(k.ctx, time.Hour) {
		if position := k.nudgeTo.Swap(0); position > k.where().position {
			ctx, cancel := context.WithTimeout(k.ctx, sourceTimeout)
			_ = k.db.Nudge(ctx, position) // The waiters ask again.
			cancel()
		}
	}
}
