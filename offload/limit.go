package offload

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/eligibility"
	"accelproxy/internal/settings"
	"accelproxy/internal/wire"
)

var (
	errTimeout = wire.Errorf(codeCancelled, "canceling statement due to statement timeout")

	overdue   = eligibility.Refuse(eligibility.NoGain, "the accelerator took far longer than the source would")
	outOfTime = eligibility.Refuse(eligibility.Failback, "the accelerator did not answer well within statement_timeout")
)

// A run is given up at overdueFactor times the source's likely time, as when DuckDB picks a bad plan.
const overdueFactor, leastOverdue = 8, 2 * time.Second

// crowd is how many executions share the accelerator, and so stretch each other's times.
func (x *execution) crowd() int64 { return max(x.session.router.running.Load(), 1) }

// limit ends a run that the source had better take over. Its cause is a *Refusal.
func (x *execution) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	var after time.Duration
	cause := overdue
	if x.estimate > 0 {
		after = max(overdueFactor*x.estimate*time.Duration(x.crowd()), leastOverdue)
	}
	// Where the source is likely to answer in time, it is left half.
	if timeout := x.state.timeout; x.failsBack() && x.shape.OnSource(x.cost) < timeout && (after == 0 || timeout/2 < after) {
		after, cause = timeout/2, outOfTime
	}
	if after == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithDeadlineCause(ctx, x.began.Add(after), cause)
}

func (x *execution) failsBack() bool {
	return x.cost > 0 && x.session.settings.Mode == settings.EnableWithFailback
}

// overran learns from a run that ended for lack of time. Estimates can be far too high, so only a source that is
// known to time out too is spared the try.
func (x *execution) overran(err error) error {
	if errors.Is(err, errOvertaken) && !x.pinned {
		return errOvertakenLate
	}
	elapsed, timeout := time.Since(x.began), x.state.timeout
	failure, _ := errors.AsType[*pgconn.PgError](err)
	timedOut := failure != nil && failure.Code == codeCancelled && timeout > 0 && elapsed >= timeout
	if !timedOut && !errors.Is(err, overdue) && !errors.Is(err, outOfTime) {
		return err
	}
	x.shape.GaveUp(x.cost, elapsed)
	if timedOut && x.failsBack() && !x.shape.KnownSlower(x.cost, timeout) {
		return outOfTime
	}
	return err
}
