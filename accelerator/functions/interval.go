package functions

import (
	"math"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
)

// intervalDiv gives NULL where only PostgreSQL knows the result.
func intervalDiv() duck.Function {
	return duck.Function{
		Name: "interval_div", Parameters: []capi.Type{capi.TypeInterval, capi.TypeDouble}, Result: capi.TypeInterval,
		Call: func(in duck.Chunk, out *duck.Vector) error {
			return strictly(in, out, func(row int) error {
				quotient, ok := divideInterval(*duck.At[duck.Interval](&in.Columns[0], row), *duck.At[float64](&in.Columns[1], row))
				if *duck.At[duck.Interval](out, row) = quotient; !ok {
					out.SetNull(row)
				}
				return nil
			})
		},
	}
}

// divideInterval spills the fraction of a month into days, and that of a day into time, each rounded to six places.
// The conversions to float64 keep Go from fusing a product with a sum.
func divideInterval(span duck.Interval, divisor float64) (_ duck.Interval, ok bool) {
	const daysPerMonth, secondsPerDay, million = 30, 86400, 1e6
	sixPlaces := func(x float64) float64 { return math.RoundToEven(x*million) / million }
	months, ofMonth := math.Modf(float64(span.Months) / divisor)
	days, ofDay := math.Modf(float64(span.Days) / divisor)
	spilled := sixPlaces(ofMonth * daysPerMonth)
	seconds := sixPlaces((ofDay + spilled - math.Trunc(spilled)) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	days, seconds = days+carried+math.Trunc(spilled), seconds-float64(carried*secondsPerDay)
	share := float64(span.Micros) / divisor
	micros := math.RoundToEven(share + float64(seconds*million))
	// Some processors do fuse that last step, and versions differ near the limits.
	ok = micros == math.RoundToEven(math.FMA(seconds, million, share)) && !math.IsInf(divisor, 0) &&
		math.Abs(months) < 1<<30 && math.Abs(days) < 1<<30 && math.Abs(micros) < 1<<62
	return duck.Interval{Months: int32(months), Days: int32(days), Micros: int64(micros)}, ok
}
