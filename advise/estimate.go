package advise

import "accelproxy/internal/report"

// The model is fitted to the shop and TPC-H on two cores. scripts/bench/advice checks it.
const (
	// leastTime is about where the proxy's benefit test begins to accelerate.
	leastTime report.Millis = 20
	// perCost is the source's time for a unit of the planner's cost.
	perCost report.Millis = 0.007
	// An accelerated query costs a round trip, a scan, and a share of the source's work.
	roundTrip report.Millis = 8
	perCell   report.Millis = 1e-6
	// plainShare holds for a query that DuckDB computes alone, and askingShare for one that leaves parts to PostgreSQL.
	plainShare, askingShare = 0.1, 0.4
)

func sourceTime(cost float64) report.Millis { return perCost * report.Millis(cost) }

func acceleratorTime(source report.Millis, cells float64, asks int) report.Millis {
	share := report.Millis(plainShare)
	if asks > 0 {
		share = askingShare
	}
	return roundTrip + perCell*report.Millis(cells) + share*source
}
