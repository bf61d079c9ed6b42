package incremental

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"accelproxy/incremental/source"
	"accelproxy/internal/replica"
)

const (
	// turnGrace is the least wait for a table that another query is pinning or applying.
	turnGrace = 50 * time.Millisecond
	// inlineBytes is the most that a query applies itself. More goes on without it if it stops waiting.
	inlineBytes = 1 << 20
)

var errBehind = &replica.Refusal{Cause: replica.Behind, Detail: "the copy did not catch up in the time allowed"}

// pin is one call of Pin.
type pin struct {
	*Keeper
	request replica.PinRequest
	// wanted is in order of OID, and tables matches it.
	wanted     []replica.Want
	tables     []*tracked
	fence      uint64
	export     *source.Export
	handedOver bool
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
	waiting, cancel := context.WithTimeoutCause(ctx, p.request.Wait, errBehind)
	defer cancel()
	if err := p.await(waiting, p.fence); err != nil {
		return pinned, err
	}
	waiting, cancel = context.WithTimeoutCause(ctx, max(p.request.Wait, turnGrace), errBehind)
	defer cancel()
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if err := takeTurns(waiting, p.tables); err != nil {
			return pinned, err
		}
		if p.handOver() {
			continue
		}
		aligned, err := p.align(waiting)
		if aligned {
			if err = begin(); err == nil {
				// Only now is it sure that no table was discarded, and dropped, before the snapshot began.
				pinned, err = p.describe()
			}
		}
		endTurns(p.tables)
		if aligned || err != nil {
			return pinned, err
		}
		if !sleep(waiting, pause) {
			return pinned, context.Cause(waiting)
		}
	}
}

// choose finds the tables, and the position before which they must hold every commit.
func (p *pin) choose() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	young := p.request.MaxAge > 0
	var applied uint64
	for _, want := range p.wanted {
		t := p.Keeper.tables[want.OID]
		if err := p.admit(t, want); err != nil {
			return err
		}
		p.tables, applied, young = append(p.tables, t), max(applied, t.held.Next), young && p.lag(t) <= p.request.MaxAge
	}
	if p.fence = applied; !young {
		p.fence = max(applied, p.clock.moment.RecordEnd(p.request.Fence))
	}
	if problem := p.logProblem(); problem != nil && p.fence > p.cursor.position {
		return &replica.Refusal{Cause: replica.Behind, Detail: problem.Error(), Advice: stalledAdvice}
	}
	return nil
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
	case t.held == nil && k.choices.Paused && state == replica.Loading:
		return &replica.Refusal{Cause: replica.NotAccelerated, Detail: t.entry.Names[0].String() + " is loading: " + reason, Advice: resumeAdvice}
	case t.held == nil:
		return &replica.Refusal{Cause: replica.NotAccelerated, Detail: t.entry.Names[0].String() + " is " + string(state) + ": " + reason, Advice: advice(state)}
	case t.verified != want.Fingerprint || t.verified == "":
		t.suspect = true
		k.surveys.raise()
		return &replica.Refusal{Cause: replica.Altered, Detail: t.entry.Names[0].String() + " has been altered, and its copy is being brought in line"}
	}
	return nil
}

// behind returns the bytes in the buckets if the tables lack a commit that the query needs, or that one of them
// has. The caller holds mu.
func (p *pin) behind() (bytes int64) {
	need := p.fence
	for _, t := range p.tables {
		if t.held == nil {
			return 0
		}
		need = max(need, t.held.Next)
	}
	if !slices.ContainsFunc(p.tables, func(t *tracked) bool { return t.pendingBefore(need) }) {
		return 0
	}
	for _, t := range p.tables {
		bytes += t.bucket.BytesBefore(p.cursor.position)
	}
	return bytes
}

// handOver passes the turns to a task of the Keeper's when there is much to apply.
func (p *pin) handOver() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.handedOver || p.choices.Paused || p.ctx.Err() != nil || p.behind() <= inlineBytes {
		return false
	}
	p.handedOver = true
	p.tasks.Go(func() {
		defer endTurns(p.tables)
		_, _ = p.flush(p.tables, nil) // The query meets the same error.
	})
	return true
}

// align brings the tables to one commit at or past the fence. It can fail for a moment, while the source shows a
// commit but not an earlier one.
func (p *pin) align(ctx context.Context) (aligned bool, err error) {
	p.mu.Lock()
	current, paused := p.behind() == 0, p.choices.Paused
	p.mu.Unlock()
	var within *source.Snapshot
	switch {
	case current && !p.request.Export:
		return true, nil
	case paused:
		return false, &replica.Refusal{Cause: replica.Behind, Detail: "replication is paused", Advice: resumeAdvice}
	case p.request.Export:
		p.release()
		if p.export, err = p.db.Export(ctx); err != nil {
			return false, err
		}
		m := &p.export.Moment
		if err := p.await(ctx, m.RecordEnd(m.Insert)); err != nil {
			return false, err
		}
		within = &m.Snapshot
	}
	aligned, err = p.flush(p.tables, within)
	if errors.Is(err, errChanged) {
		return false, &replica.Refusal{Cause: replica.Altered, Detail: "a table has just been altered"}
	} else if err != nil {
		return false, &replica.Refusal{Cause: replica.Behind, Detail: "cannot apply changes: " + err.Error(), Advice: stalledAdvice}
	}
	return aligned, nil
}

func (p *pin) describe() (replica.Pinned, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	pinned := replica.Pinned{Tables: make(map[uint32]replica.Table, len(p.tables)), Position: p.cursor.position}
	for i, t := range p.tables {
		if err := p.admit(t, p.wanted[i]); err != nil {
			return pinned, err
		}
		pinned.Tables[t.oid] = t.held.pinned
		if part, ok := t.oldest(); ok {
			pinned.Position = min(pinned.Position, part.Commit)
		}
	}
	if p.export != nil {
		pinned.Exported = p.export.Name
	}
	return pinned, nil
}
