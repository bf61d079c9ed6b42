package incremental

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/panics"
	"accelproxy/internal/replica"
)

const (
	// A table under smallPages has a queue of its own, so that it never waits for a large one.
	smallPages = 256
	// partPages is the least that is worth another connection.
	partPages = 8192
)

// loader makes first copies, and heals tables after schema changes.
type loader struct {
	*registry
	receiver *receiver
	applier  *applier
	ledger   *ledger
	store    table.Store

	*quota
	// running counts the first copies. mu guards it.
	running int
}

// quota is what all first copies together may take of the source.
type quota struct {
	large, small *semaphore.Weighted
	throttle     *rate.Limiter
}

// copying is a first copy under way. mu guards its progress.
type copying struct {
	*layout
	progress
	job *job
}

// firstCopy is a table as one snapshot saw it.
type firstCopy struct {
	loaded *loaded
	moment source.Moment
	// renamed is set when it was made from an earlier copy, whose rows it holds under these labels.
	renamed []table.Renaming
	// upsert is set when later snapshots saw parts of it.
	upsert bool
}

func (f *firstCopy) holds(tx changelog.Transaction) bool {
	return tx.Commit < f.loaded.Next || tx.Commit < f.moment.Insert && f.moment.Sees(tx.XID)
}

// load copies a table. Each transaction is either seen by the copy's snapshot or applied from the bucket, so no
// slot's snapshot is needed, and only writers of this table are waited for.
func (ld *loader) load(ctx context.Context, t *tracked) (err error) {
	d, err := ld.describe(ctx, t)
	if err != nil {
		return err
	}
	name := newTableName(t.oid)
	l, err := ld.layOut(d, name)
	if err != nil {
		return err
	}
	resumed := ld.resumed(t, d, l)
	if resumed != nil {
		name = resumed.name()
	}
	if err := ld.openBucket(ctx, t, d); err != nil {
		return err
	}
	defer ld.retireOnError(t, name, &err)
	first, err := ld.copyTable(ctx, t, d, name, resumed)
	if err != nil {
		return err
	}
	ld.mu.Lock()
	t.job.finishing = true
	ld.mu.Unlock()
	if err = ld.heal(ctx, t, first); err == nil && first.upsert {
		ld.recount(ctx, t, name)
	}
	return err
}

func newTableName(oid uint32) string {
	return fmt.Sprintf("%s%d_%08x", tablePrefix, oid, rand.Uint32())
}

// retireOnError spares a partial copy that can be resumed.
func (ld *loader) retireOnError(t *tracked, name string, err *error) {
	ld.mu.Lock()
	defer ld.mu.Unlock()
	if *err != nil && (t.partial == nil || !t.partial.outlasts(*err)) {
		ld.retired, t.partial = append(ld.retired, name), nil
	}
}

// openBucket returns when every transaction that a new snapshot cannot see is sure to reach the table's bucket.
func (ld *loader) openBucket(ctx context.Context, t *tracked, d source.Description) error {
	ld.mu.Lock()
	unbroken := t.bucket != nil && t.membership == d.Membership
	if t.bucket == nil {
		t.bucket = bucket.New(ld.space)
	}
	t.entry, t.membership, t.unfit = d.Entry, d.Membership, false
	ld.mu.Unlock()
	if unbroken {
		return nil
	}
	if err := ld.db.AwaitWriters(ctx, t.oid); err != nil {
		return err
	}
	return ld.db.Invalidate(ctx)
}

func (ld *loader) copyTable(ctx context.Context, t *tracked, awaited source.Description, name string, resumed *partial) (*firstCopy, error) {
	pages, err := ld.db.Pages(ctx, t.oid)
	if err != nil {
		return nil, err
	}
	queue := ld.large
	if pages < smallPages {
		queue = ld.small
	}
	if err := queue.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer queue.Release(1)
	defer ld.startCopying(t.job)()
	reader, d, err := ld.db.Read(ctx, awaited.Entry)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	if d.Membership != awaited.Membership || d.Moment.Origin != awaited.Moment.Origin || d.Moment.Started != awaited.Moment.Started || !copyable(d.Entry) {
		return nil, errChanged
	}
	l, err := ld.layOut(d, name)
	if err != nil {
		return nil, err
	}
	parts := int64(1)
	for parts < d.Pages/partPages && !d.Unplannable && ld.large.TryAcquire(1) {
		parts++
	}
	defer ld.large.Release(parts - 1)
	if ld.remote != nil {
		return ld.copyInSteps(ctx, t, resumed, l, reader, parts)
	}
	c := &copying{l, progress{Bounds: make([]replica.Column, len(l.Table.Columns))}, t.job}
	if err := ld.copyParts(ctx, c, reader, parts); err != nil {
		return nil, err
	}
	return &firstCopy{loaded: newLoaded(l, c.progress), moment: d.Moment}, nil
}

func (ld *loader) startCopying(j *job) (end func()) {
	ld.mu.Lock()
	defer ld.mu.Unlock()
	ld.running++
	j.copying = true
	start := time.Now()
	return func() {
		ld.mu.Lock()
		defer ld.mu.Unlock()
		ld.running--
		j.copying, j.spent = false, time.Since(start)
	}
}

// copyParts copies ranges of pages side by side, all in the reader's snapshot.
func (ld *loader) copyParts(ctx context.Context, c *copying, reader *source.Reader, parts int64) error {
	if parts == 1 {
		return table.Transact(ctx, ld.store, func(tx table.Tx) error {
			if err := tx.Create(c.Table); err != nil {
				return err
			}
			return ld.copyRange(ctx, tx, c, reader, 0, 0)
		})
	}
	if err := table.Transact(ctx, ld.store, func(tx table.Tx) error { return tx.Create(c.Table) }); err != nil {
		return err
	}
	return ld.sideBySide(ctx, reader, parts, func(ctx context.Context, reader *source.Reader, part int64) error {
		start, end := c.Source.Pages*part/parts, c.Source.Pages*((part+1)%parts)/parts
		return table.Transact(ctx, ld.store, func(tx table.Tx) error { return ld.copyRange(ctx, tx, c, reader, start, end) })
	})
}

// sideBySide runs work on several connections, all in the reader's snapshot.
func (ld *loader) sideBySide(ctx context.Context, reader *source.Reader, parts int64, work func(_ context.Context, _ *source.Reader, part int64) error) error {
	if parts == 1 {
		return work(ctx, reader, 0)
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
				if reader, err = ld.db.Join(ctx, exported); err != nil {
					return err
				}
				defer reader.Close()
			}
			return work(ctx, reader, part)
		})
	}
	return group.Wait()
}

func (ld *loader) copyRange(ctx context.Context, tx table.Tx, c *copying, reader *source.Reader, start, end int64) error {
	bounds := make([]replica.Column, len(c.Table.Columns))
	fill := func(add func(table.Row) error) error {
		rows := &copyStream{ctx: ctx, throttle: ld.throttle, add: add, row: make(table.Row, len(bounds)),
			copied: func(rows, bytes int64) { ld.advance(c, rows, bytes) }}
		defer rows.report()
		defer reader.LimitRows(ld.maxRow())()
		return reader.Copy(ctx, rows, c.Source, c.Table.Columns, start, end)
	}
	// Both run on other goroutines than the job's.
	err := panics.Catch(ld.logger, func() error {
		return tx.Insert(c.Table, c.Source.Format(), bounds, func(add func(table.Row) error) error {
			return panics.Catch(ld.logger, func() error { return fill(add) })
		})
	})
	if _, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return fmt.Errorf("%w, because a row is larger than %s: raise --memory, or exclude its largest column",
			errUnfit, humanize.IBytes(uint64(ld.maxRow())))
	}
	ld.mu.Lock()
	defer ld.mu.Unlock()
	widen(c.Bounds, bounds)
	return err
}

// advance counts copied rows. Their share is a guess, from the planner's count or else from the table's size.
func (ld *loader) advance(c *copying, rows, bytes int64) {
	ld.mu.Lock()
	defer ld.mu.Unlock()
	c.Rows += rows
	share := float64(bytes) / float64(max(1, c.Source.Pages)*8192)
	if c.Source.Estimate > 0 {
		share = float64(rows) / float64(c.Source.Estimate)
	}
	c.job.progress = min(c.job.progress+share, 0.99)
}

func widen(bounds, other []replica.Column) {
	for i, b := range other {
		a := bounds[i]
		bounds[i] = replica.Column{Unfit: a.Unfit || b.Unfit, Special: a.Special || b.Special, Digits: max(a.Digits, b.Digits), Scale: max(a.Scale, b.Scale)}
	}
}
