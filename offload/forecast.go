package offload

import (
	"slices"

	"accelproxy/eligibility"
	"accelproxy/offload/ducksql"
)

// weigh is the benefit test.
func (x *execution) weigh() (err error) {
	top, ok := parseStep(x.sourcePlan[0])
	if !ok {
		return eligibility.Refuse(eligibility.NoGain, "the planner gave no cost")
	}
	x.cost = top.cost
	if x.estimate, err = x.shape.Weigh(x.cost, x.session.settings.MinCost); err != nil {
		return err
	}
	// After a grouping, the planner mostly guesses the size of the result.
	if err = eligibility.WeighResult(top.rows*top.width, x.estimate); err != nil && slices.ContainsFunc(x.sourcePlan, reducing.MatchString) {
		return nil
	}
	return err
}

// forecast refuses a plan that would send PostgreSQL too much, before any time has gone into it.
func (x *execution) forecast(plan *ducksql.Plan) error {
	if x.foreseen = 0; x.estimate == 0 {
		return nil
	}
	for _, shipment := range plan.Shipments {
		values, width := x.sourcePlan.reach(shipment.Table), 0.0
		if eligibility.WeighAsks(values, width, x.estimate) != nil {
			s, err := shipment.Statistics(x.source)
			if err != nil {
				return err
			}
			if width = s.Width; !shipment.EveryRow {
				values = max(s.Share*values, min(s.Distinct, values))
			}
		}
		if err := eligibility.WeighAsks(values, width, x.estimate); err != nil {
			x.shape.RanAccelerated(x.cost, 2*x.estimate)
			return err
		}
		x.foreseen += values
	}
	return nil
}
