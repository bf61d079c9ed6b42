package incremental

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

const (
	// A table under smallPages has a lane of its own, so that it never waits for a large one.
	smallPages = 256
	// partPages is the least that is worth another connection.
	partPages = 8192
)

// copier limits the first copies.
type copier struct {
	large, small *semaphore.Weighted
	throttle     *rate.Limiter
	// running is guarded by Keeper.mu.
	running int
}

// copying is a first copy under way. Keeper.mu guards its progress.
type copying struct {
	*layout
	progress
	job *job
}

// firstCopy is a table as one snapshot saw it.
type firstCopy struct {
	held   *held
	moment source.Moment
}

func (f *firstCopy) holds(tx changelog.Transaction) bool {
	return tx.Commit < f.moment.Insert && f.moment.Sees(tx.XID)
}

// load copies a table. Each transaction is either seen by the copy's snapshot or applied from the bucket, so no
// slot's snapshot is needed, and only writers of this table are waited for.
func (k *Keeper) load(ctx context.Context, t *tracked) (err error) {
	d, err := k.describe(ctx, t)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s%d_%08x", tablePrefix, t.oid, rand.Uint32())
	if _, err := k.layOut(d, name); err != nil {
		return err
	}
	if err := k.openBucket(ctx, t, d); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			k.mu.Lock()
			defer k.mu.Unlock()
			k.ledger.retired = append(k.ledger.retired, name)
		}
	}()
	first, err := k.copyTable(ctx, t, d, name)
	if err != nil {
		return err
	}
	k.mu.Lock()
	t.job.finishing = true
	k.mu.Unlock()
	return k.heal(ctx, t, first)
}

// openBucket returns when every transaction that a new snapshot cannot see is sure to reach the table's bucket.
func (k *Keeper) openBucket(ctx context.Context, t *tracked, d source.Description) error {
	k.mu.Lock()
	unbroken := t.bucket != nil && t.membership == d.Membership
	if t.bucket == nil {
		t.bucket = bucket.New(k.space)
	}
	t.entry, t.membership, t.unfit = d.Entry, d.Membership, false
	k.mu.Unlock()
	if unbroken {
		return nil
	}
	if err := k.db.AwaitWriters(ctx, t.oid); err != nil {
		return err
	}
	return k.db.Invalidate(ctx)
}

func (k *Keeper) copyTable(ctx context.Context, t *tracked, awaited source.Description, name string) (*firstCopy, error) {
	pages, err := k.db.Pages(ctx, t.oid)
	if err != nil {
		return nil, err
	}
	lane := k.copier.large
	if pages < smallPages {
		lane = k.copier.small
	}
	if err := lane.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer lane.Release(1)
	defer k.startCopying(t.job)()
	reader, d, err := k.db.Read(ctx, awaited.Entry)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	if d.Membership != awaited.Membership || d.Moment.Origin != awaited.Moment.Origin || !copyable(d.Entry) {
		return nil, errChanged
	}
	l, err := k.layOut(d, name)
	if err != nil {
		return nil, err
	}
	parts := int64(1)
	for parts < d.Pages/partPages && k.copier.large.TryAcquire(1) {
		parts++
	}
	defer k.copier.large.Release(parts - 1)
	c := &copying{l, progress{Bounds: make([]replica.Column, len(l.Table.Columns))}, t.job}
	if err := k.copyParts(ctx, c, reader, parts); err != nil {
		return nil, err
	}
	return &firstCopy{newHeld(l, c.progress), d.Moment}, nil
}

func (k *Keeper) startCopying(j *job) (end func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.copier.running++
	j.copying = true
	start := time.Now()
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.copier.running--
		j.copying, j.spent = false, time.Since(start)
	}
}

// copyParts copies ranges of pages side by side, all in the reader's snapshot.
func (k *Keeper) copyParts(ctx context.Context, c *copying, reader *source.Reader, parts int64) error {
	if parts == 1 {
		return table.Transact(ctx, k.store, func(tx table.Tx) error {
			if err := tx.Create(c.Table); err != nil {
				return err
			}
			return k.copyRange(ctx, tx, c, reader, 0, 0)
		})
	}
	if err := table.Transact(ctx, k.store, func(tx table.Tx) error { return tx.Create(c.Table) }); err != nil {
		return err
	}
	exported, err := reader.Export(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for part := range parts {
		group.Go(func() (err error) {
			reader := reader
			if part > 0 {
				if reader, err = k.db.Join(ctx, exported); err != nil {
					return err
				}
				defer reader.Close()
			}
			start, end := c.Source.Pages*part/parts, c.Source.Pages*((part+1)%parts)/parts
			return table.Transact(ctx, k.store, func(tx table.Tx) error { return k.copyRange(ctx, tx, c, reader, start, end) })
		})
	}
	return group.Wait()
}

func (k *Keeper) copyRange(ctx context.Context, tx table.Tx, c *copying, reader *source.Reader, start, end int64) error {
	bounds := make([]replica.Column, len(c.Table.Columns))
	err := tx.Insert(c.Table, table.Binary, bounds, func(add func(table.Row) error) error {
		rows := &copyStream{ctx: ctx, throttle: k.copier.throttle, add: add, row: make(table.Row, len(bounds)),
			copied: func(rows, bytes int64) { k.advance(c, rows, bytes) }}
		defer rows.report()
		return reader.Copy(ctx, rows, c.Source, c.Table.Columns, start, end)
	})
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, b := range bounds {
		c.Bounds[i] = widest(c.Bounds[i], b)
	}
	return err
}

// advance counts copied rows. Their share is a guess, from the planner's count or else from the table's size.
func (k *Keeper) advance(c *copying, rows, bytes int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	c.Rows += rows
	share := float64(bytes) / float64(max(1, c.Source.Pages)*8192)
	if c.Source.Estimate > 0 {
		share = float64(rows) / float64(c.Source.Estimate)
	}
	c.job.progress = min(c.job.progress+share, 0.99)
}

func widest(a, b replica.Column) replica.Column {
	return replica.Column{Unfit: a.Unfit || b.Unfit, Special: a.Special || b.Special, Digits: max(a.Digits, b.Digits), Scale: max(a.Scale, b.Scale)}
}
