package functions

import (
	"errors"
	"math"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
)

// PostgreSQL's calendar, in days since 1970. DuckDB's is wider, so arithmetic would not fail there.
const (
	firstDay     = -2_440_588
	lastDay      = 2_145_042_905
	microsPerDay = 86_400_000_000
)

var errCalendar = errors.New("a date is out of PostgreSQL's range")

func rangeFunctions() []duck.Function {
	return []duck.Function{
		mapping("check_date", capi.TypeDate, capi.TypeDate, func(day int32) (int32, error) {
			if (day < firstDay || day > lastDay) && day != math.MaxInt32 && day != -math.MaxInt32 {
				return 0, errCalendar
			}
			return day, nil
		}),
		mapping("check_timestamp", capi.TypeTimestamp, capi.TypeTimestamp, func(micros int64) (int64, error) {
			if micros < firstDay*microsPerDay && micros != -math.MaxInt64 {
				return 0, errCalendar
			}
			return micros, nil
		}),
	}
}
