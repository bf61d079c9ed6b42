package incremental

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// A first copy to the cluster is committed in steps, and goes on after a failure or a restart. The later steps have
// another snapshot, so a row that has changed since the first may be there twice or not at all. Each such change is
// in the bucket, and is applied as an upsert.

const (
	partialSuffix = ".partial"
	// A table is copied in leastSteps, or in up to mostSteps if each would be over stepPages.
	leastSteps, mostSteps, stepPages = 16, 1024, 131072
)

// partial is such a copy under way. Its job owns it.
type partial struct {
	Layout *layout
	// Moment is that of the first snapshot.
	Moment source.Moment
	Step   int64
	Ranges []pageRange
}

// pageRange is the pages that one connection copies. An End of zero is the table's end.
type pageRange struct {
	Next, End int64
	Done      bool
	Rows      int64
	Bounds    []replica.Column
}

func newPartial(l *layout, connections int) *partial {
	pages := l.Source.Pages
	p := &partial{Layout: l, Moment: l.Source.Moment, Step: max(min(pages/leastSteps, stepPages), pages/mostSteps, smallPages)}
	count := min(int64(connections), max(pages/p.Step, 1))
	if l.Source.Unplannable {
		count, p.Step = 1, 1<<32
	}
	for i := range count {
		p.Ranges = append(p.Ranges, pageRange{Next: pages * i / count, End: pages * ((i + 1) % count) / count, Bounds: make([]replica.Column, len(l.Table.Columns))})
	}
	return p
}

func (p *partial) name() string { return p.Layout.Table.Name }

func (p *partial) rangeName(i int) string { return fmt.Sprintf("%s.range.%d", p.name(), i) }

// resumable is false where rows have no key that an upsert could go by.
func (p *partial) resumable() bool { return !p.Layout.Table.Duplicates }

func (p *partial) outlasts(err error) bool {
	return p.resumable() && !errors.Is(err, table.ErrReload) && !errors.Is(err, bucket.ErrDiverged) && !errors.Is(err, errUnfit)
}

// dropPartial gives up a table's partial copy, if it has one. The caller holds mu.
func (r *registry) dropPartial(t *tracked) {
	if t.partial != nil {
		r.retired, t.partial = append(r.retired, t.partial.name()), nil
	}
}

// resumed is the partial copy that a load can go on with, or nil.
func (ld *loader) resumed(t *tracked, d source.Description, l *layout) *partial {
	ld.mu.Lock()
	defer ld.mu.Unlock()
	if p := t.partial; p != nil {
		now := l.Table
		if now.Name = p.name(); p.Layout.Source.Fingerprint != d.Fingerprint || !reflect.DeepEqual(now, p.Layout.Table) {
			ld.dropPartial(t)
		}
	}
	return t.partial
}

// mayResume reports that a checkpoint can keep all the log that a table's first copy needs to go on after a restart.
// The source must not pay too much WAL for that. The caller holds mu.
func (l *ledger) mayResume(t *tracked) bool {
	if l.remote == nil || t.loaded != nil || t.bucket == nil || t.partial != nil && !t.partial.resumable() {
		return false
	}
	part, pending := t.oldest()
	return !pending || part.Commit >= l.current().Position && l.receiver.affords(t)
}

// affords reports that the log which a table has not applied takes under half of the WAL allowed. The caller holds mu.
func (r *receiver) affords(t *tracked) bool {
	part, pending := t.oldest()
	return !pending || r.cursor.position < part.Commit+uint64(r.MaxRetainedWAL/2)
}

func (l *ledger) restorePartial(saved map[string][]byte, name string) bool {
	p := new(partial)
	if json.Unmarshal(saved[name+partialSuffix], p) != nil || !slices.Contains(l.saved.Partial, name) || l.tables[p.Layout.Source.OID] != nil {
		return false
	}
	for i := range p.Ranges {
		if value := saved[p.rangeName(i)]; value != nil && json.Unmarshal(value, &p.Ranges[i]) != nil {
			return false
		}
	}
	t := l.track(p.Layout.Source.Entry)
	t.membership, t.partial, t.bucket = p.Layout.Source.Membership, p, bucket.New(l.space)
	return true
}

// copyInSteps starts a partial copy or goes on with one, on some connections that share the reader's snapshot.
func (ld *loader) copyInSteps(ctx context.Context, t *tracked, p *partial, l *layout, reader *source.Reader, connections int64) (_ *firstCopy, err error) {
	first := &firstCopy{upsert: p != nil}
	if p == nil {
		if p, err = ld.startPartial(ctx, t, l); err != nil {
			return nil, err
		}
	} else if l.Source.Fingerprint != p.Layout.Source.Fingerprint {
		return nil, errChanged
	} else {
		ld.logger.Info("resuming a first copy", "table", l.Source.Names[0].String())
	}
	left := make(chan int, len(p.Ranges))
	var pages int64
	for i, r := range p.Ranges {
		if !r.Done {
			pages += max(r.last(l.Source.Pages)-r.Next, 0)
			left <- i
		}
	}
	close(left)
	ld.mu.Lock()
	t.job.progress = max(1-float64(pages+1)/float64(l.Source.Pages+1), 0)
	ld.mu.Unlock()
	err = ld.sideBySide(ctx, reader, connections, func(ctx context.Context, reader *source.Reader, _ int64) error {
		for i := range left {
			for !p.Ranges[i].Done {
				if err := ld.copyStep(ctx, &copying{layout: l, job: t.job}, p, i, reader); err != nil {
					return err
				}
			}
		}
		return nil
	})
	total := progress{Bounds: make([]replica.Column, len(l.Table.Columns))}
	for _, r := range p.Ranges {
		total.Rows += r.Rows
		widen(total.Bounds, r.Bounds)
	}
	first.loaded, first.moment = newLoaded(p.Layout, total), p.Moment
	return first, err
}

func (r pageRange) last(pages int64) int64 {
	if r.End == 0 {
		return pages
	}
	return r.End
}

func (ld *loader) startPartial(ctx context.Context, t *tracked, l *layout) (*partial, error) {
	p := newPartial(l, ld.CopyParallelism)
	err := table.Transact(ctx, ld.store, func(tx table.Tx) error {
		return errors.Join(tx.Create(l.Table), save(tx, p.name()+partialSuffix, p))
	})
	ld.mu.Lock()
	defer ld.mu.Unlock()
	if err = errors.Join(err, ctx.Err()); err == nil {
		t.partial = p
	}
	return p, err
}

func (ld *loader) copyStep(ctx context.Context, c *copying, p *partial, i int, reader *source.Reader) error {
	r := p.Ranges[i]
	start, end := r.Next, r.Next+p.Step
	if r.Done = end >= r.last(c.Source.Pages); r.Done {
		end = r.End
	}
	c.Rows, c.Bounds = r.Rows, slices.Clone(r.Bounds)
	err := table.Transact(ctx, ld.store, func(tx table.Tx) error {
		if err := ld.copyRange(ctx, tx, c, reader, start, end); err != nil {
			return err
		}
		r.Next, r.Rows, r.Bounds = end, c.Rows, c.Bounds
		return save(tx, p.rangeName(i), r)
	})
	if err == nil {
		p.Ranges[i] = r
	}
	return err
}

// recount mends the count of rows, which upserts lose track of. It is only shown, so a failure does no harm.
func (ld *loader) recount(ctx context.Context, t *tracked, name string) {
	if lockTables(ctx, []*tracked{t}) != nil {
		return
	}
	defer unlockTables([]*tracked{t})
	rows, err := ld.remote.Count(ctx, name)
	ld.mu.Lock()
	defer ld.mu.Unlock()
	if err == nil && ctx.Err() == nil {
		counted := t.loaded.progress
		counted.Rows = rows
		t.loaded = newLoaded(t.loaded.layout, counted)
	}
}
