package advise

import (
	"math"

	"accelproxy/internal/report"
)

// The model is fitted by least squares, on logarithms, to the CPU time of the shop's reports and of TPC-H at two scales.
// scripts/bench/advice checks it.
const (
	// leastTime is about where the proxy's benefit test begins to accelerate.
	leastTime report.Millis = 20
	// perCost is the source's time for a unit of the planner's cost.
	perCost report.Millis = 0.0058
	// A planner's cost can be a hundred times too high, as over a function that returns a set, and one such statement would
	// outweigh a whole workload. So where the values that it reads are known, the guess leans on their number too.
	perBlend  report.Millis = 0.00165
	costPower float64       = 0.72

	// An accelerated query costs a round trip, a scan, and a part of the source's work that shrinks as that work grows.
	roundTrip report.Millis = 7
	perCell   report.Millis = 0.85e-6
	perRoot   report.Millis = 2.6
	// plainShare holds for a query that DuckDB computes alone, and askingShare for one that leaves parts to PostgreSQL.
	plainShare, askingShare = 0.03, 0.2
)

func sourceTime(cost float64) report.Millis { return perCost * report.Millis(cost) }

// sourceTimeOver takes the cells to be no fewer than the cost, since a table that was never analyzed has none.
func sourceTimeOver(cost, cells float64) report.Millis {
	return perBlend * report.Millis(math.Pow(cost, costPower)*math.Pow(max(cells, cost), 1-costPower))
}

func acceleratorTime(source report.Millis, cells float64, asks int) report.Millis {
	share := report.Millis(plainShare)
	if asks > 0 {
		share = askingShare
	}
	return roundTrip + perCell*report.Millis(cells) + perRoot*report.Millis(math.Sqrt(float64(source))) + share*source
}
