package functions

import (
	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/encode"
)

// rangeFunctions hold values to PostgreSQL's calendar. DuckDB's is wider, so arithmetic would not fail there.
func rangeFunctions() []duck.Function {
	return []duck.Function{
		mapping("check_date", capi.TypeDate, capi.TypeDate, func(day int32) (int32, error) {
			_, err := encode.SourceDate(day)
			return day, err
		}),
		mapping("check_timestamp", capi.TypeTimestamp, capi.TypeTimestamp, func(micros int64) (int64, error) {
			_, err := encode.SourceTimestamp(micros)
			return micros, err
		}),
	}
}
