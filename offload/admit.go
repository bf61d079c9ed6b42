package offload

import (
	"math"
	"slices"
	"time"

	"accelproxy/eligibility"
	"accelproxy/internal/settings"
	"accelproxy/offload/ducksql"
)

var (
	modeNone    = &eligibility.Refusal{Reason: eligibility.ModeNone}
	switchedOff = &eligibility.Refusal{Reason: eligibility.SwitchedOff}
)

func testsBenefit(s settings.Settings) bool {
	return (s.Mode == settings.Enable || s.Mode == settings.EnableWithFailback) && s.MinCost != 0
}

// admit applies the mode, the switches and the benefit test to a query that has been probed.
func (x *execution) admit() error {
	s := x.session
	switch _, barred := s.router.History.Barred(x.shape.Hash); {
	case s.settings.Mode == settings.None:
		return modeNone
	case s.router.History.Off():
		return switchedOff
	case barred:
		return &eligibility.Refusal{Reason: eligibility.Barred}
	}
	top := x.sourcePlan.top
	if x.cost = top.Cost; testsBenefit(s.settings) {
		if err := x.weigh(top); err != nil {
			return err
		}
	}
	// This comes after the benefit test, which must learn that the look-ups of such a session are cheap.
	if x.state.obstacle != nil {
		return x.state.obstacle
	}
	return x.checkSafeSnapshot()
}

func (x *execution) weigh(top planNode) (err error) {
	weigh := x.shape.Weigh
	if x.sourcePlan.hidesWork() {
		weigh = x.shape.WeighCall
	}
	if x.estimate, err = weigh(x.cost, x.session.settings.MinCost); err != nil {
		return err
	}
	if err = eligibility.WeighResult(top.Rows*top.Width, x.estimate); x.build != nil {
		const bytesPerValue = 8
		err = eligibility.WeighStored(top.Rows*top.Width/bytesPerValue, 2*top.Rows*top.Width, x.estimate)
	}
	// After a grouping, the planner mostly guesses the size of the result.
	if err != nil && x.sourcePlan.root().reducesAnywhere() {
		return nil
	}
	return err
}

// weighProbes refuses a top-N for each of a few rows. PostgreSQL takes it from an index, whose cost it overrates,
// while DuckDB ranks the whole table. Under row security the verdict would tell of the number of hidden rows.
func (x *execution) weighProbes() error {
	if x.estimate == 0 || !x.sourcePlan.has(`"Limit"`) {
		return nil
	}
	var loops, cost, ranked float64
	for _, probe := range x.sourcePlan.root().indexProbes() {
		for _, table := range x.bound.Tables {
			if at := slices.IndexFunc(table.Leaves, named(probe.relation)); at >= 0 && !table.Relation.PoliciesApply {
				loops, cost, ranked = loops+probe.loops, cost+probe.cost, ranked+float64(x.snapshot.Pinned().Tables[table.Leaves[at].OID].Rows)
				break
			}
		}
	}
	return x.shape.WeighProbes(x.cost, cost, loops, ranked)
}

// forecast refuses a plan that would send PostgreSQL too much, before any time has gone into it.
func (x *execution) forecast(plan *ducksql.Plan) error {
	if x.foreseen = 0; x.estimate == 0 || plan.Shipments == nil {
		return nil
	}
	root, estimate := x.sourcePlan.root(), x.estimate
	if x.sourcePlan.has(`"Function Scan"`) && !x.shape.KnownSlower(x.cost, estimate) {
		// The planner takes any function to give 100 rows, where the parts of a document are mostly a few.
		const mostPerScan = 10
		estimate = time.Duration(float64(estimate) * min(mostPerScan*root.scanCost()/x.cost, 1))
	}
	for _, shipment := range plan.Shipments {
		values, width := root.reach(shipment.Table, math.Inf(1)), 0.0
		if eligibility.WeighAsks(values, width, estimate) != nil {
			s, err := shipment.Statistics(x.source)
			if err != nil {
				return err
			}
			if width = s.Width; !shipment.EveryRow {
				values = max(s.Share*values, min(s.Distinct, values))
			}
		}
		if err := eligibility.WeighAsks(values, width, estimate); err != nil {
			x.shape.GaveUp(x.cost, 0)
			return err
		}
		x.foreseen += values
	}
	return nil
}
