package offload

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/internal/replica"
	"accelproxy/internal/telemetry"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

var errTimeout = wire.Errorf(codeCancelled, "canceling statement due to statement timeout")

// rows is an accelerated result.
type rows struct {
	x      *execution
	cursor replica.Cursor
	finish *finish
	spool  spool
	// listed ends when an operator cancels the query, and unlist takes it off the list.
	listed context.Context //nolint:containedctx // it spans the calls of Next
	unlist func()
	// caller tells one Execute of a portal from the next: each has its own statement_timeout.
	caller   <-chan struct{}
	deadline time.Time
	// spent leaves out the time that the client took to read.
	spent time.Duration
}

func newRows(x *execution) *rows {
	r := &rows{x: x, spool: spool{dir: x.session.router.SpoolDir}, spent: time.Since(x.began)}
	r.listed, r.unlist = x.session.router.History.Start(context.Background(), history.Running{
		PID: x.session.client.PID, Role: x.session.client.User, SQL: x.sql, Priority: x.priority(),
	})
	return r
}

// attend runs work until it ends, or until the client, an operator or statement_timeout ends it.
func (r *rows) attend(ctx context.Context, work func(context.Context) error) error {
	began := time.Now()
	if r.caller != ctx.Done() || r.deadline.IsZero() {
		r.caller, r.deadline = ctx.Done(), began.Add(r.x.probe.timeout)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.listed, func() { cancel(context.Cause(r.listed)) })()
	if r.x.probe.timeout > 0 {
		defer time.AfterFunc(time.Until(r.deadline), func() { cancel(errTimeout) }).Stop()
	}
	var watcher sync.WaitGroup
	done := make(chan struct{})
	watcher.Go(func() { r.x.source.stayBusy(done, cancel) })
	err := work(ctx)
	close(done)
	watcher.Wait()
	r.spent += time.Since(began)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		r.abandon()
	}
	return err
}

// open starts the query. If a value could make it fail, it runs to its end before a row is sent, so that the
// source can still take over.
func (r *rows) open(ctx context.Context, plan *ducksql.Plan) (err error) {
	x := r.x
	if r.finish, err = planFinish(plan.Columns, x.call.Fields, x.source.Parameter); err != nil {
		return err
	}
	budget := x.shape.Budget(x.cost, x.estimate, x.foreseen)
	encodings := r.finish.encodings
	if plan.Sort != nil {
		encodings = append(encodings, make([]replica.Encoding, len(plan.Sort.Keys))...)
	}
	r.cursor, err = x.snapshot.Query(replica.Query{
		SQL: plan.SQL, Columns: encodings, Priority: x.priority(),
		Ask: func(call int, arguments wire.Batch) (wire.Batch, error) {
			defer telemetry.Begin(ctx, telemetry.Finish)()
			if err := budget.Spend(arguments.Rows, len(arguments.Data)); err != nil {
				return wire.Batch{}, err
			}
			ask := plan.Asks[call]
			return x.source.over(ask.SQL, []int16{ducksql.Format(ask.Result)}, ask.Args, nil, arguments)
		},
	})
	if err == nil && plan.Sort != nil {
		return r.sort(ctx, plan.Sort, budget)
	}
	for more := true; more && err == nil; more = plan.CanFail {
		var batch wire.Batch
		if batch, err = r.fetch(ctx); err == nil {
			err = r.spool.put(batch)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// sort reads the whole result, and spools it in order.
func (r *rows) sort(ctx context.Context, order *ducksql.LateSort, budget *eligibility.Budget) error {
	var all wire.Batch
	for r.cursor != nil {
		batch, err := r.read(ctx)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if all.Extend(batch); len(all.Data) > lateSortBytes {
			return errBulky
		}
	}
	defer telemetry.Begin(ctx, telemetry.Finish)()
	sorted, err := sortLate(r.x.source, budget, order, all)
	if err == nil {
		sorted, err = r.finish.apply(r.x.source, sorted)
	}
	if err != nil || sorted.Rows == 0 {
		return err
	}
	return r.spool.put(sorted)
}

func (r *rows) read(ctx context.Context) (wire.Batch, error) {
	batch, err := r.cursor.Next(ctx)
	if errors.Is(err, io.EOF) {
		r.cursor = nil
		r.x.release()
	}
	return batch, err
}

func (r *rows) fetch(ctx context.Context) (wire.Batch, error) {
	batch, err := r.read(ctx)
	if err != nil {
		return batch, err
	}
	return r.finish.apply(r.x.source, batch)
}

func (r *rows) Next(ctx context.Context, backend wire.Backend) (wire.Batch, error) {
	batch, err := r.spool.take()
	if errors.Is(err, io.EOF) && r.cursor != nil {
		r.x.source.backend = backend
		err = r.attend(ctx, func(ctx context.Context) (err error) {
			batch, err = r.fetch(ctx)
			return err
		})
	}
	if err == nil || errors.Is(err, io.EOF) || ctx.Err() != nil {
		return batch, err
	}
	r.x.session.router.Logger.Warn("a result was cut short", "shape", r.x.shape.Hash, "error", err)
	return batch, failed(err)
}

func (*rows) Tag() string { return "" }

func (r *rows) Close() {
	if x := r.x; r.unlist != nil {
		x.shape.RanAccelerated(x.cost, r.spent)
		x.noteSummaries()
		x.record(history.Execution{Accelerated: true, Elapsed: r.spent, Estimate: x.estimate})
	}
	r.abandon()
}

func (r *rows) abandon() {
	if r.unlist != nil {
		r.unlist()
	}
	r.cursor, r.unlist = nil, nil
	r.spool.close()
	r.x.release()
}
