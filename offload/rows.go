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
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// rows is an accelerated result.
type rows struct {
	x      *execution
	plan   *ducksql.Plan
	cursor replica.Cursor
	finish *finish
	spool  spool
	// listed ends when an operator cancels the query, and unlist takes it off the list.
	listed context.Context //nolint:containedctx // it spans the calls of Next
	unlist func()
	// caller tells one Execute of a portal from the next: each has its own statement_timeout.
	caller   <-chan struct{}
	deadline time.Time
	// crowd is the most executions that it shared the accelerator with, at its start and its end.
	crowd int64
	left  bool
	// failure is the error that cut it short.
	failure error
}

func newRows(x *execution) *rows {
	x.source.show(x.query.sql)
	r := &rows{x: x, spool: spool{dir: x.session.router.SpoolDir}}
	x.session.router.running.Add(1)
	r.crowd = x.crowd()
	r.listed, r.unlist = x.session.router.History.Start(context.Background(), history.Running{
		PID: x.session.client.PID, Role: x.session.client.User, SQL: x.query.sql, Priority: x.priority(),
	})
	return r
}

// attend runs work until it ends, or until the client, an operator, statement_timeout or a race, if any, ends it.
func (r *rows) attend(ctx context.Context, race *race, work func(context.Context) error) error {
	timeout := r.x.state.timeout
	if r.deadline.IsZero() {
		r.caller, r.deadline = ctx.Done(), r.x.began.Add(timeout)
	} else if r.caller != ctx.Done() {
		r.caller, r.deadline = ctx.Done(), time.Now().Add(timeout)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.listed, func() { cancel(context.Cause(r.listed)) })()
	if timeout > 0 {
		defer time.AfterFunc(time.Until(r.deadline), func() { cancel(errTimeout) }).Stop()
	}
	var watcher sync.WaitGroup
	done := make(chan struct{})
	racing, endRace := context.WithCancel(ctx)
	defer endRace()
	watcher.Go(func() { r.x.source.stayBusy(racing, done, cancel, race) })
	err := work(ctx)
	close(done)
	// After a refusal the source would only have to start again.
	if asRefusal(err) == nil {
		endRace()
	} else {
		r.leave()
	}
	watcher.Wait()
	if cause := context.Cause(ctx); cause != nil && (asRefusal(err) == nil || !errors.Is(cause, errOvertaken)) {
		err = cause
	}
	if err != nil && !errors.Is(err, io.EOF) {
		r.Close()
	}
	return err
}

// open starts the query. If a value could make it fail, it runs to its end before a row is sent, so that the
// source can still take over.
func (r *rows) open(ctx context.Context, plan *ducksql.Plan) (err error) {
	x := r.x
	defer x.stage(ctx, history.Run)()
	r.plan = plan
	if r.finish, err = planFinish(plan, x.call.Fields, x.source.Parameter); err != nil {
		return err
	}
	asks := x.newAsker(plan.Asks)
	encodings := r.finish.encodings
	if plan.Sort != nil {
		encodings = append(encodings, make([]replica.Encoding, len(plan.Sort.Keys))...)
	}
	r.cursor, err = x.snapshot.Query(replica.Query{
		SQL: plan.SQL, Columns: encodings, Priority: x.priority(), Fragments: plan.Fragments,
		Ask: func(call int, arguments wire.Batch) (wire.Batch, error) {
			defer x.stage(ctx, history.Asks)()
			return asks.answer(call, arguments)
		},
	})
	if err == nil && plan.Sort != nil {
		return r.sort(ctx, plan.Sort, asks.budget)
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
	var all unsorted
	defer all.memory.Release()
	for r.cursor != nil {
		batch, err := r.read(ctx)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := all.add(batch, len(r.plan.Columns)+len(order.Keys)); err != nil {
			return err
		}
	}
	defer r.x.stage(ctx, history.Asks)()
	sorted, err := sortLate(r.x.source, budget, order, all.Batch)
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
		r.leave()
	}
	return batch, err
}

// discard gives up a result, so that the query can run again. A shared snapshot takes another query only once this
// one has ended.
func (r *rows) discard(ctx context.Context) {
	for err := error(nil); r.x.engine.Capabilities().SourceSnapshot && r.cursor != nil && err == nil; {
		_, err = r.cursor.Next(ctx)
	}
	r.cursor = nil
	r.x.release()
}

// leave lets go of the accelerator.
func (r *rows) leave() {
	if r.x.release(); !r.left {
		r.crowd, r.left = max(r.crowd, r.x.crowd()), true
		r.x.session.router.running.Add(-1)
	}
}

func (r *rows) fetch(ctx context.Context) (wire.Batch, error) {
	batch, err := r.read(ctx)
	if err != nil {
		return batch, err
	}
	if r.finish.columns != nil {
		defer r.x.stage(ctx, history.Asks)()
	}
	return r.finish.apply(r.x.source, batch)
}

func (r *rows) next(ctx context.Context) (wire.Batch, error) {
	batch, err := r.spool.take()
	if errors.Is(err, io.EOF) && r.cursor != nil {
		err = r.attend(ctx, nil, func(ctx context.Context) (err error) {
			defer r.x.stage(ctx, history.Send)()
			batch, err = r.fetch(ctx)
			return err
		})
	}
	return batch, err
}

func (r *rows) Next(ctx context.Context, backend wire.Backend) (wire.Batch, error) {
	r.x.source.backend = backend
	batch, err := r.next(ctx)
	if err == nil || errors.Is(err, io.EOF) {
		return batch, err
	}
	if r.failure = err; ctx.Err() == nil {
		r.x.session.router.Logger.Warn("a result was cut short", "shape", r.x.shape.Hash, "error", err)
		r.failure = failed(err)
	}
	return batch, r.failure
}

func (*rows) Tag() string { return "" }

func (r *rows) Close() {
	r.unlist()
	r.cursor = nil
	r.spool.close()
	r.leave()
}
