package offload

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/frontend"
	"accelproxy/internal/replica"
	"accelproxy/internal/settings"
	"accelproxy/internal/telemetry"
	"accelproxy/internal/wire"
)

// The SQLSTATEs of a query that may not run on the source, and of a cancelled one.
const (
	codeNotEligible = "560D5"
	codeFailed      = "58000"
	codeCancelled   = "57014"
)

var (
	modeNone    = &eligibility.Refusal{Reason: eligibility.ModeNone}
	switchedOff = &eligibility.Refusal{Reason: eligibility.SwitchedOff}
)

// query is a SELECT that the session follows.
type query struct {
	session *session
	sql     string
	shape   *eligibility.Shape
	// cost is the planner's estimate for the latest execution, if it was asked for.
	cost float64
	// refusal is why the latest execution went to the source.
	refusal *eligibility.Refusal
}

func (*query) SourceSQL() string { return "" }

func (*query) Plans() {}

func (q *query) Intercept() bool {
	s := q.session
	q.cost = 0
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
	if q.shape.SetsConfig && strings.Contains(strings.ToLower(q.sql), "accel") {
		s.stale, s.tuned = true, true
	}
	if refusal != nil {
		q.stay(refusal)
	}
	return refusal == nil
}

func testsBenefit(s settings.Settings) bool {
	return (s.Mode == settings.Enable || s.Mode == settings.EnableWithFailback) && s.MinCost != 0
}

func (q *query) stay(refusal *eligibility.Refusal) {
	q.refusal, q.session.last, q.session.ran = refusal, refusal, true
}

func (q *query) Declined(why string) error {
	refusal := &eligibility.Refusal{Reason: eligibility.Transaction, Detail: why}
	if why == frontend.WhyCursor {
		refusal.Reason = eligibility.Cursor
	}
	q.stay(refusal)
	if q.session.settings.Mode == settings.All && !q.session.stale {
		return notEligible(refusal)
	}
	return nil
}

func (q *query) Relayed(elapsed time.Duration) {
	if q.refusal == nil {
		return
	}
	q.shape.RanOnSource(q.cost, elapsed)
	q.record(history.Execution{Reason: string(q.refusal.Reason), Detail: q.refusal.Detail, Advice: q.refusal.Advice(), Elapsed: elapsed})
}

func (q *query) record(e history.Execution) {
	e.Shape, e.SQL, e.Role = q.shape.Hash, q.sql, q.session.client.User
	q.session.router.History.Record(e)
}

func (q *query) Run(ctx context.Context, backend wire.Backend, call wire.Call) (frontend.Rows, error) {
	if q.session.stale && q.shape.Cheap() && !q.shape.SetsConfig && q.session.refresh(backend) && !q.Intercept() {
		return nil, nil
	}
	ctx, end := telemetry.Query(ctx, q.sql)
	x := newExecution(q, backend, call)
	rows, err := x.start(ctx)
	if err == nil {
		q.refusal, q.session.last, q.session.ran = nil, nil, true
		end(history.Route(true), "")
		return rows, nil
	}
	x.release()
	refusal, err := x.settle(ctx, err)
	if refusal == nil {
		q.session.last, q.session.ran = nil, true
		end(history.Route(true), "error")
		return nil, err
	}
	q.stay(refusal)
	end(history.Route(false), string(refusal.Reason))
	return nil, err
}

// settle applies the mode to an execution that gave no row: it goes to the source, or the client gets an error.
func (x *execution) settle(ctx context.Context, cause error) (*eligibility.Refusal, error) {
	mode := x.session.settings.Mode
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	refusal := asRefusal(cause)
	var pgErr *pgconn.PgError
	var invalid *settings.Invalid
	switch {
	case errors.As(cause, &invalid):
		// The setting came by a way that PostgreSQL does not check. Writes and queries must go on.
		return &eligibility.Refusal{Reason: eligibility.Setting, Detail: invalid.Error()}, nil
	case refusal == nil && errors.As(cause, &pgErr):
		return nil, pgErr
	case refusal == nil:
		x.session.router.Logger.Warn("the accelerator failed", "shape", x.shape.Hash, "error", cause)
		refusal = &eligibility.Refusal{Reason: eligibility.Failback}
		if !x.pinned {
			refusal.Reason = eligibility.NoAccelerator
		} else if mode != settings.EnableWithFailback {
			return refusal, failed(cause)
		}
	}
	if testsBenefit(x.session.settings) {
		x.shape.Refused(refusal)
	}
	if mode == settings.All && refusal.Reason != eligibility.DataError && x.readsUserTable(refusal) {
		return refusal, notEligible(refusal)
	}
	return refusal, nil
}

// asRefusal returns the reason for the source that an error amounts to, or nil for a failure or a cancel.
func asRefusal(err error) *eligibility.Refusal {
	var refusal *eligibility.Refusal
	var byNode *replica.Refusal
	var pgErr *pgconn.PgError
	switch {
	case errors.As(err, &refusal):
		return refusal
	case errors.As(err, &byNode) && byNode.Cause == replica.DataError:
		// The message may quote a row that the client's role may not read.
		return &eligibility.Refusal{Reason: eligibility.DataError}
	case errors.As(err, &byNode):
		return &eligibility.Refusal{Reason: eligibility.Reason(byNode.Cause), Detail: byNode.Detail, Remedy: byNode.Advice}
	case errors.As(err, &pgErr) && !strings.HasPrefix(pgErr.Code, "57"):
		return &eligibility.Refusal{Reason: eligibility.DataError, Detail: "SQLSTATE " + pgErr.Code}
	}
	return nil
}

func notEligible(refusal *eligibility.Refusal) error {
	err := wire.Errorf(codeNotEligible, "the statement cannot be executed in the accelerator: %s", refusal.Error())
	err.Hint = refusal.Advice()
	return err
}

// failed leaves the cause to the log: DuckDB's messages may quote rows.
func failed(cause error) error {
	var pgErr *pgconn.PgError
	if errors.As(cause, &pgErr) {
		return pgErr
	}
	pgErr = wire.Errorf(codeFailed, "the accelerator failed while running the query")
	pgErr.Hint = "See the proxy's log. Under accel.mode 'enable with failback', a query that has sent no row runs again on the source."
	return pgErr
}
