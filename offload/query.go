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
	} else if x.race != nil && x.race.won {
		return frontend.Answer(x.race.answer(v.refusal)), nil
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
	x.race = x.newRace(backend)
	result, err := x.run(ctx)
	return recorded{result}, err
}
