package incremental

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"accelproxy/incremental/source"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
)

// leastWait is the least that a query waits for its tables to be free, and their buckets applied.
const leastWait = 50 * time.Millisecond

var errBehind = &replica.Refusal{Cause: replica.Behind, Detail: "the copy did not catch up in the time allowed"}

var errBacklog = &replica.Refusal{Cause: replica.Behind, Detail: "catching up would take too large a share of the source's time"}

var errPaused = &replica.Refusal{Cause: replica.Behind, Detail: "replication is paused", Advice: resumeAdvice}

// pin is one call of Pin.
type pin struct {
	*Keeper
	request replica.PinRequest
	// wanted is in order of OID, and tables matches it.
	wanted []replica.Want
	tables []*tracked
	fence  uint64
	// received is set when the query accepts what the log has brought so far.
	received bool
	export   *source.Export
	// locked is set while the tables' locks are ours.
	locked bool
}

// Pin implements replica.Keeper.
func (k *Keeper) Pin(ctx context.Context, request replica.PinRequest, begin func() error) (replica.Pinned, func(), error) {
	p := &pin{Keeper: k, request: request}
	p.wanted = slices.Compact(slices.SortedFunc(slices.Values(request.Tables),
		func(a, b replica.Want) int { return cmp.Compare(a.OID, b.OID) }))
	pinned, err := p.run(ctx, begin)
	if err != nil {
		p.release()
		return pinned, nil, err
	}
	return pinned, p.release, nil
}

func (p *pin) release() {
	if p.export != nil {
		p.export.Close()
		p.export = nil
	}
}

func (p *pin) run(ctx context.Context, begin func() error) (pinned replica.Pinned, err error) {
	if err := p.choose(); err != nil {
		return pinned, err
	}
	began := time.Now()
	if !p.received {
		waiting, cancel := context.WithDeadlineCause(ctx, began.Add(p.request.Wait), errBehind)
		defer cancel()
		if err := p.receiver.await(waiting, p.fence); err != nil {
			return pinned, err
		}
	}
	waiting, cancel := context.WithDeadlineCause(ctx, began.Add(max(p.request.Wait, leastWait)), errBehind)
	defer cancel()
	defer p.unlock()
	for pauses := doubling(100*time.Microsecond, 20*time.Millisecond); ; {
		if err := lockTables(waiting, p.tables); err != nil {
			return pinned, err
		}
		p.locked = true
		if aligned, err := p.align(waiting); err != nil {
			return pinned, err
		} else if aligned {
			break
		}
		if p.unlock(); !background.Sleep(waiting, pauses.NextBackOff()) {
			return pinned, context.Cause(waiting)
		}
	}
	if err := p.checkViews(ctx); err != nil {
		return pinned, err
	}
	if err := begin(); err != nil {
		return pinned, err
	}
	// Only now is it sure that no table was discarded, and dropped, before the snapshot began.
	return p.describe()
}

func (p *pin) unlock() {
	if p.locked {
		p.locked = false
		unlockTables(p.tables)
	}
}

// choose finds the tables, and the position before which they must hold every commit.
func (p *pin) choose() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	young := p.request.MaxAge > 0 && p.request.Transaction == nil
	var applied uint64
	for _, want := range p.wanted {
		t := p.Keeper.tables[want.OID]
		if err := p.admit(t, want); err != nil {
			return err
		}
		t.readAt = time.Now()
		p.tables, applied, young = append(p.tables, t), max(applied, t.loaded.Next), young && p.receiver.lag(t) <= p.request.MaxAge
	}
	if p.fence = applied; !young {
		p.fence = max(applied, p.receiver.clock.moment.RecordEnd(p.request.Fence))
	}
	p.received = (young || p.request.Fence == 0) && applied <= p.receiver.cursor.position
	if err := p.receiver.stalled(); err != nil && !p.received && !p.receiver.cursor.reached(p.fence) {
		return err
	}
	return p.forecast()
}

// forecast refuses an impatient query whose tables would take longer to catch up than it waits. The caller holds mu.
func (p *pin) forecast() error {
	var likely time.Duration
	for _, t := range p.tables {
		likely += t.toApply(p.fence)
	}
	// The log is looked at only now and then, so one that has just fallen behind counts as current.
	if since := p.receiver.currentAsOf(); !p.received && !p.receiver.cursor.reached(p.fence) && !since.IsZero() {
		likely += max(time.Since(since)-2*latencyTarget, 0)
	}
	if !p.request.Impatient || likely <= max(p.request.Wait, leastWait) || p.choices.Paused {
		return nil
	}
	for _, t := range p.tables {
		t.eager = true
	}
	p.applies.raise()
	return errBacklog
}

// admit refuses a table that has no copy of the definition that the query sees. The caller holds mu.
func (k *Keeper) admit(t *tracked, want replica.Want) error {
	if k.catalog.fingerprints[want.OID] != want.Fingerprint && (t == nil || t.verified != want.Fingerprint) {
		k.catalog.stale = true
		k.surveys.raise()
	}
	if t == nil {
		return &replica.Refusal{Cause: replica.NotAccelerated, Detail: "a table is not among the accelerated tables"}
	}
	switch state, reason := k.state(t); {
	case state == replica.Disabled:
		return &replica.Refusal{Cause: replica.SwitchedOff, Detail: t.entry.Names[0].String() + " is disabled", Advice: advice(state)}
	case t.loaded == nil && k.choices.Paused && state == replica.Loading:
		return &replica.Refusal{Cause: replica.NotAccelerated, Detail: t.entry.Names[0].String() + " is loading: " + reason, Advice: resumeAdvice}
	case t.loaded == nil:
		return &replica.Refusal{Cause: replica.NotAccelerated, Detail: t.entry.Names[0].String() + " is " + string(state) + ": " + reason, Advice: advice(state)}
	case t.verified != want.Fingerprint || t.verified == "":
		t.suspect = true
		k.surveys.raise()
		return &replica.Refusal{Cause: replica.Altered, Detail: t.entry.Names[0].String() + " has been altered, and its copy is being brought in line"}
	}
	return nil
}

// behind reports that the tables lack a commit which the query needs, or which one of them has. The caller holds mu.
func (p *pin) behind() bool {
	need := p.fence
	for _, t := range p.tables {
		if t.loaded == nil {
			return false
		}
		need = max(need, t.loaded.Next)
	}
	return slices.ContainsFunc(p.tables, func(t *tracked) bool { return t.pendingBefore(need) })
}

// catchUp applies the buckets on a task of its own, which keeps the locks and goes on if the query stops waiting.
func (p *pin) catchUp(ctx context.Context, within *source.Snapshot) (bool, error) {
	type outcome struct {
		exact bool
		err   error
	}
	done := make(chan outcome)
	if !p.spawn(func() {
		exact, err := p.applier.catchUp(p.tables, within)
		select {
		case done <- outcome{exact, err}:
		case <-ctx.Done():
			unlockTables(p.tables)
		}
	}) {
		return false, p.ctx.Err()
	}
	select {
	case o := <-done:
		return o.exact, o.err
	case <-ctx.Done():
		p.locked = false
		return false, context.Cause(ctx)
	}
}

// align brings the tables to one commit at or past the fence. It can fail for a moment, while the source shows a
// commit but not an earlier one.
func (p *pin) align(ctx context.Context) (aligned bool, err error) {
	p.mu.Lock()
	current, paused := !p.behind(), p.choices.Paused
	p.mu.Unlock()
	var within *source.Snapshot
	switch {
	case p.request.Transaction != nil && (current || !paused):
		if within, err = p.transaction(ctx); err != nil {
			return false, err
		}
	case current && !p.request.Export:
		return true, nil
	case paused:
		return false, errPaused
	case p.request.Export:
		p.release()
		if p.export, err = p.db.Export(ctx); err != nil {
			return false, err
		}
		m := &p.export.Moment
		if err := p.receiver.await(ctx, m.RecordEnd(m.Insert)); err != nil {
			return false, err
		}
		within = &m.Snapshot
	}
	aligned, err = p.catchUp(ctx, within)
	if !p.locked {
		return false, err
	} else if errors.Is(err, errChanged) {
		return false, &replica.Refusal{Cause: replica.Altered, Detail: "a table has just been altered"}
	} else if err != nil {
		return false, &replica.Refusal{Cause: replica.Behind, Detail: "cannot apply changes: " + err.Error(), Advice: stalledAdvice}
	} else if !aligned && p.request.Transaction != nil {
		return false, errPassed
	}
	return aligned, nil
}

// transaction returns the snapshot that the tables are to be brought to. That serves a store without overlays, for as
// long as it has applied nothing later.
func (p *pin) transaction(ctx context.Context) (*source.Snapshot, error) {
	snapshot, err := source.ParseSnapshot(p.request.Transaction.Snapshot)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	passed := slices.ContainsFunc(p.tables, func(t *tracked) bool {
		return t.loaded == nil || !snapshot.Covers(t.loaded.Seen) || !snapshot.Covers(t.merged)
	})
	p.mu.Unlock()
	if passed {
		return nil, errPassed
	}
	return &snapshot, p.checkStamp(ctx, p.request.Transaction.Catalog)
}

func (p *pin) describe() (replica.Pinned, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pinned := replica.Pinned{Tables: make(map[uint32]replica.Table, len(p.tables)), Position: p.receiver.cursor.position}
	for i, t := range p.tables {
		if err := p.admit(t, p.wanted[i]); err != nil {
			return pinned, err
		}
		pinned.Tables[t.oid] = t.loaded.pinned
		if part, ok := t.oldest(); ok {
			pinned.Position = min(pinned.Position, part.Commit)
		}
	}
	if p.export != nil {
		pinned.Exported = p.export.Name
	}
	return pinned, nil
}
