package offload

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/frontend"
	"accelproxy/internal/budget"
	"accelproxy/internal/settings"
	"accelproxy/internal/wire"
)

const (
	// largestRaced bounds the source's answer, which waits in memory until it is whole.
	largestRaced = 8 << 20
	// mostRaces allows one while the copy catches up and one while DuckDB runs. Each that the source loses is a cancel in its log.
	mostRaces = 2
)

var (
	errOvertaken     = eligibility.Refuse(eligibility.NoGain, "the source answered first")
	errOvertakenLate = eligibility.Refuse(eligibility.Behind, "the source answered before the copy had caught up")
)

// race runs the query on the source too, once the accelerator has had its head start. The first answer counts.
type race struct {
	x       *execution
	backend wire.Racer
	request wire.Request
	began   time.Time
	// The head start is toCatchUp until the copy has caught up, and then inAll.
	toCatchUp, inAll time.Duration
	caughtUp         atomic.Bool
	tries            int

	// won is set when the source has given rows, and took so long.
	won  bool
	rows wire.Batch
	took time.Duration
}

// newRace returns nil where the user has asked for the accelerator, or to wait for it.
func (x *execution) newRace(backend wire.Backend) *race {
	chosen, top := x.session.settings, x.sourcePlan.top()
	racer, ok := backend.(wire.Racer)
	if !ok || x.estimate == 0 || chosen.HeadStart == settings.NoRace || chosen.WaitForData != settings.AutoWait ||
		top.Rows*top.Width > largestRaced && !x.sourcePlan.root().reducesAnywhere() {
		return nil
	}
	request := wire.Request{SQL: x.sql, Params: x.call.Params}
	for _, field := range x.call.Fields {
		request.Formats = append(request.Formats, field.Format)
	}
	r := &race{x: x, backend: racer, request: request, began: time.Now()}
	r.toCatchUp, r.inAll = x.shape.HeadStart(x.cost, chosen.HeadStart)
	return r
}

// due is how long it is until the source may start, if the backend stays idle.
func (r *race) due(lastUsed time.Time) time.Duration {
	if r == nil || r.tries == mostRaces {
		return time.Hour
	}
	headStart := r.toCatchUp
	if r.caughtUp.Load() {
		headStart = r.inAll
	}
	// A query that has just asked something is likely to ask again, which would end the race.
	quiet := max(headStart/4, time.Millisecond)
	wait := max(headStart-time.Since(r.began), quiet-time.Since(lastUsed))
	if r.inAll < headStart {
		// The shorter one may apply at any moment.
		return min(wait, time.Millisecond)
	}
	return wait
}

// run returns errOvertaken if the source has answered, and nil if the accelerator is to go on.
func (r *race) run(ctx context.Context) error {
	var memory budget.Memory
	defer memory.Release()
	// In a crowd every query is late, and the source would get them all.
	if r.tries++; r.x.crowd() > 1 || !memory.Grow(largestRaced) {
		r.tries = mostRaces
		return nil
	}
	began := time.Now()
	rows, err := r.backend.Race(ctx, r.request, largestRaced)
	switch {
	case errors.Is(err, wire.ErrAbandoned):
		if ctx.Err() == nil {
			r.tries = mostRaces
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
