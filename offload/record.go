package offload

import (
	"time"

	"accelproxy/control/history"
)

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
	x.shape.RanAccelerated(x.cost, x.spent()/time.Duration(r.crowd))
	if service := x.session.router.Summaries; service != nil {
		service.Note(x.shape.Hash, &x.rewriter)
	}
}
