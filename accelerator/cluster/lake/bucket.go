package lake

import (
	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/cluster/iceberg"
	"accelproxy/accelerator/duck"
)

// bucketFunction takes a number of buckets, and a value of an Iceberg type.
var bucketFunction = duck.Function{Name: "iceberg_bucket", Parameters: []capi.Type{capi.TypeInteger}, Variadic: true, Result: capi.TypeInteger,
	Call: func(arguments duck.Chunk, out *duck.Vector) error {
		buckets, values, room := int(*duck.At[int32](&arguments.Columns[0], 0)), &arguments.Columns[1], make([]byte, 0, 16)
		for row := range arguments.Rows {
			bucket := iceberg.NullBucket
			if values.Valid(row) {
				bucket = iceberg.Bucket(hashed(room, values, row), buckets)
			}
			*duck.At[int32](out, row) = int32(bucket)
		}
		return nil
	}}

func hashed(room []byte, v *duck.Vector, row int) []byte {
	var unscaled int64
	switch t := v.Type; {
	case t.ID == capi.TypeVarchar:
		return v.Bytes(row)
	case t.ID == capi.TypeBigInt:
		return iceberg.AppendLong(room, *duck.At[int64](v, row))
	case t.ID == capi.TypeDate:
		return iceberg.AppendLong(room, int64(*duck.At[int32](v, row)))
	case t.Width > 18:
		wide := duck.At[duck.Int128](v, row)
		return iceberg.AppendDecimal(room, wide.High, wide.Low)
	case t.Width > 9:
		unscaled = *duck.At[int64](v, row)
	case t.Width > 4:
		unscaled = int64(*duck.At[int32](v, row))
	default:
		unscaled = int64(*duck.At[int16](v, row))
	}
	return iceberg.AppendDecimal(room, unscaled>>63, uint64(unscaled))
}
