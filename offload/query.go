package offload

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/frontend"
	"accelproxy/internal/settings"
	"accelproxy/internal/telemetry"
	"accelproxy/internal/wire"
)

// query is a SELECT, or a model build, that the session follows.
type query struct {
	session *session
	sql     string
	shape   *eligibility.Shape
	// horizon is a transaction number below which all had ended before the backend parsed the statement, or zero.
	horizon uint64
	// stores marks a model build, which no mode keeps from the source.
	stores bool
	// cost is the planner's estimate for the latest execution, if it was asked for.
	cost float64
	// refusal is why the latest execution went to the source, and attempt what had been done by then.
	refusal *eligibility.Refusal
	attempt *history.Execution
}

func (*query) SourceSQL() string { return "" }

func (*query) Plans() {}

func (q *query) Intercept() bool {
	s := q.session
	q.cost, q.attempt = 0, nil
	var refusal *eligibility.Refusal
	switch {
	case q.shape.NoTable:
		refusal = eligibility.NoUserTable
	case s.stale:
	case s.settings.Mode == settings.None:
		refusal = modeNone
	case s.router.History.Off() && s.settings.Mode != settings.All:
		refusal = switchedOff
	case testsBenefit(s.settings):
		refusal = q.shape.Settled()
	}
	if q.shape.SetsConfig {
		s.noteSettings([]byte(q.sql))
	}
	if refusal != nil {
		q.routed(refusal)
	}
	return refusal == nil
}

// routed notes where an execution runs: without a refusal, on the accelerator.
func (q *query) routed(refusal *eligibility.Refusal) {
	if refusal != nil && q.shape.NoFrom {
		refusal = eligibility.NoUserTable
	}
	q.refusal, q.session.last, q.session.ran = refusal, refusal, true
}

func (q *query) Declined(why string) error {
	refusal := &eligibility.Refusal{Reason: eligibility.Transaction, Detail: why}
	if why == frontend.WhyCursor {
		refusal.Reason = eligibility.Cursor
	}
	q.routed(refusal)
	// No mode refuses a cursor that only the source can serve.
	if q.session.settings.Mode == settings.All && !q.session.stale && !q.stores && !q.shape.NoFrom && why != frontend.WhyCursor {
		return notEligible(refusal)
	}
	return nil
}

func (q *query) Relayed(elapsed time.Duration) { q.ranOnSource(elapsed, history.OK) }

func (q *query) RelayFailed(elapsed time.Duration, err *pgconn.PgError) {
	q.ranOnSource(elapsed, history.OutcomeOf(err))
}

func (q *query) ranOnSource(elapsed time.Duration, outcome history.Outcome) {
	if q.refusal == nil {
		return
	}
	if outcome == history.OK || outcome == history.TimedOut {
		q.shape.RanOnSource(q.cost, elapsed)
	}
	var e history.Execution
	if q.attempt != nil {
		e = *q.attempt
	}
	e.Reason, e.Detail, e.Advice = string(q.refusal.Reason), q.refusal.Detail, q.refusal.Advice()
	e.Elapsed, e.Outcome = elapsed, outcome
	q.record(e)
}

func (q *query) record(e history.Execution) {
	client := q.session.client
	e.Shape, e.SQL, e.Role, e.Own = q.shape.Hash, q.sql, client.User, history.IsOwn(client.Application)
	q.session.router.History.Record(e)
}

func (q *query) Run(ctx context.Context, backend wire.Backend, call wire.Call) (frontend.Result, error) {
	if q.session.stale && q.shape.Cheap() && !q.shape.SetsConfig && q.session.refresh(backend) && !q.Intercept() {
		return frontend.UseSource, nil
	}
	ctx, end := telemetry.Query(ctx, q.sql)
	x := newExecution(q, duckDB{q.session.router.Accelerator}, backend, call)
	result, err := x.answer(ctx, backend)
	if err == nil {
		q.routed(nil)
		end(history.Route(true), "")
		return frontend.Answer(result), nil
	}
	v := x.settle(ctx, err)
	q.routed(v.refusal)
	telemetry.Fail(ctx, v.err)
	if v.refusal == nil {
		end(history.Route(true), "error")
		x.recordRun(v.err)
		return frontend.Result{}, v.err
	}
	end(history.Route(false), string(v.refusal.Reason))
	if q.attempt = x.account(); v.err != nil {
		q.ranOnSource(x.spent(), history.Failed)
	}
	return frontend.UseSource, v.err
}

// answer is the whole pipeline, with the sink that the statement calls for.
func (x *execution) answer(ctx context.Context, backend wire.Backend) (frontend.Rows, error) {
	defer x.memory.Release()
	if err := x.classify(ctx); err != nil {
		return nil, err
	}
	if x.build != nil {
		return x.store(ctx, backend)
	}
	result, err := x.run(ctx)
	return recorded{result}, err
}

// account is what the history keeps of an execution on either side.
func (x *execution) account() *history.Execution {
	// A query that went back to the source may be the one that needs its expressions stored the most.
	if x.stored.Notes != nil && x.session.router.Summaries != nil {
		x.session.router.Summaries.NoteExpressions(x.stored.Notes)
	}
	e := &history.Execution{Stages: x.stages}
	if x.bound != nil {
		for _, table := range x.bound.Tables {
			for _, leaf := range table.Leaves {
				e.Tables = append(e.Tables, leaf.OID)
			}
		}
	}
	return e
}

// recordRun is for an execution that the accelerator has ended, with this error for the client or none.
func (x *execution) recordRun(err error) {
	e := x.account()
	e.Accelerated, e.Elapsed, e.Estimate, e.Outcome, e.Summaries = true, x.spent(), x.estimate, history.OutcomeOf(err), x.rewriter.Used
	e.Expressions = x.stored.Used
	x.record(*e)
}

// recorded is a client's result, from which the history, the benefit test and the summaries learn.
type recorded struct{ *rows }

func (r recorded) Close() {
	r.rows.Close()
	x := r.x
	if x.recordRun(r.failure); r.failure != nil {
		return
	}
	// The source too would be slower in a crowd.
	x.shape.RanAccelerated(x.cost, x.spent()/r.crowd)
	if service := x.session.router.Summaries; service != nil {
		service.Note(x.shape.Hash, &x.rewriter)
	}
}
