package offload

import (
	"context"
	"errors"
	"time"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/frontend"
	"accelproxy/internal/budget"
	"accelproxy/internal/wire"
)

// largestRaced bounds the source's answer, which waits in memory until it is whole.
const largestRaced = 8 << 20

var (
	errOvertaken     = eligibility.Refuse(eligibility.NoGain, "the source answered first")
	errOvertakenLate = eligibility.Refuse(eligibility.Behind, "the source answered before the copy had caught up")
)

// race runs the query on the source too, once the accelerator has had its head start. The first answer counts.
type race struct {
	x       *execution
	backend wire.Racer
	request wire.Request
	head    eligibility.HeadStart
	began   time.Time
	// turns are those that the source has left. Each that it loses is a cancel in its log.
	turns []eligibility.Turn
	// caughtUp brings new ones from the pipeline, once the copy has caught up.
	caughtUp chan []eligibility.Turn

	// won is set when the source has given rows, and took so long.
	won  bool
	rows wire.Batch
	took time.Duration
}

// newRace returns nil where there is to be none.
func (x *execution) newRace(backend wire.Backend) *race {
	racer, ok := backend.(wire.Racer)
	if !ok || x.estimate == 0 || !x.session.settings.Races() {
		return nil
	}
	if top := x.sourcePlan.top; top.Rows*top.Width > largestRaced && !x.sourcePlan.root().reducesAnywhere() {
		return nil
	}
	head := eligibility.HeadStart(x.session.settings.HeadStart)
	request := wire.Request{SQL: x.sql, Params: x.call.Params}
	for _, field := range x.call.Fields {
		request.Formats = append(request.Formats, field.Format)
	}
	return &race{
		x: x, backend: racer, request: request, head: head, began: time.Now(),
		turns: []eligibility.Turn{x.shape.TurnWhileBehind(x.cost, head)}, caughtUp: make(chan []eligibility.Turn, 1),
	}
}

// pinned is called by the pipeline, perhaps for each of several attempts.
func (r *race) pinned() {
	if r == nil {
		return
	}
	select {
	case r.caughtUp <- r.x.shape.Turns(r.x.cost, r.head, r.x.largestTable()):
	default:
	}
}

func (r *race) news() <-chan []eligibility.Turn {
	if r == nil {
		return nil
	}
	return r.caughtUp
}

// due is how long it is until the source may start, if the backend stays idle.
func (r *race) due(lastUsed time.Time) time.Duration {
	if r == nil || len(r.turns) == 0 {
		return time.Hour
	}
	// A query that has just asked something is likely to ask again, which would end the turn.
	after := r.turns[0].After
	return max(after-time.Since(r.began), max(after/4, time.Millisecond)-time.Since(lastUsed))
}

// run returns errOvertaken if the source has answered, and nil if the accelerator is to go on.
func (r *race) run(ctx context.Context) error {
	var memory budget.Memory
	defer memory.Release()
	// In a crowd every query is late, and the source would get them all.
	if r.x.crowd() > 1 || !memory.Grow(largestRaced) {
		r.turns = nil
		return nil
	}
	ctx, stop := context.WithTimeout(ctx, r.turns[0].For)
	defer stop()
	began := time.Now()
	rows, err := r.backend.Race(ctx, r.request, largestRaced)
	switch r.turns = r.turns[1:]; {
	case errors.Is(err, wire.ErrAbandoned):
		if ctx.Err() == nil {
			r.turns = nil
		}
		return nil
	case err != nil:
		return err
	}
	r.won, r.rows, r.took = true, rows, time.Since(began)
	return errOvertaken
}

// answer is the source's, from which the benefit test learns as it would from any other.
func (r *race) answer(refusal *eligibility.Refusal) frontend.Rows {
	x := r.x
	// Only the head start was lost.
	for _, stage := range []history.Stage{history.Wait, history.Run} {
		x.attempt.Stages[stage] = min(x.attempt.Stages[stage], max(x.spent()-r.took, 0))
	}
	if x.ranOnSource(r.took, history.OK); errors.Is(refusal, errOvertaken) {
		x.shape.GaveUp(x.cost, x.spent())
	}
	return frontend.RowsOf(r.rows, "")
}
