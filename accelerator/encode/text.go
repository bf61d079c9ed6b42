package encode

import (
	"encoding/hex"
	"strconv"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/numeric"
)

// Text returns what writes the values of a type as text, or nil.
func Text(t duck.Type, oid uint32) ValueFunc {
	if t.ID == capi.TypeTimestamp && oid == pgtype.TimestamptzOID {
		return textFuncs[capi.TypeTimestampTZ]
	}
	return textFuncs[t.ID]
}

var textFuncs = map[capi.Type]ValueFunc{
	capi.TypeSQLNull:  null,
	capi.TypeVarchar:  plain,
	capi.TypeTinyInt:  integerText[int8],
	capi.TypeSmallInt: integerText[int16],
	capi.TypeInteger:  integerText[int32],
	capi.TypeBigInt:   integerText[int64],
	capi.TypeHugeInt:  numericText,
	capi.TypeDecimal:  numericText,
	capi.TypeBoolean: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		if *duck.At[bool](v, row) {
			return append(dst, 't'), nil
		}
		return append(dst, 'f'), nil
	},
	capi.TypeFloat: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return float4.append(dst, float64(*duck.At[float32](v, row))), nil
	},
	capi.TypeDouble: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return float8.append(dst, *duck.At[float64](v, row)), nil
	},
	capi.TypeDate: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return appendDate(dst, *duck.At[int32](v, row))
	},
	capi.TypeTime: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return appendClock(dst, *duck.At[uint64](v, row)), nil
	},
	capi.TypeTimestamp: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return appendTimestamp(dst, *duck.At[int64](v, row), "")
	},
	capi.TypeTimestampTZ: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return appendTimestamp(dst, *duck.At[int64](v, row), "+00")
	},
	capi.TypeInterval: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return appendInterval(dst, *duck.At[duck.Interval](v, row)), nil
	},
	capi.TypeBlob: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes(row)), nil
	},
	capi.TypeUUID: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		var room [16]byte
		id := appendUUID(room[:0], *duck.At[duck.Int128](v, row))
		dst = hex.AppendEncode(dst, id[:4])
		for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
			dst = hex.AppendEncode(append(dst, '-'), part)
		}
		return dst, nil
	},
}

func integerText[T int8 | int16 | int32 | int64](dst []byte, v *duck.Vector, row int) ([]byte, error) {
	return strconv.AppendInt(dst, int64(*duck.At[T](v, row)), 10), nil
}

func numericText(dst []byte, v *duck.Vector, row int) ([]byte, error) {
	return Number(v, row).Append(dst)
}

// Number reads an integer or a DECIMAL.
func Number(v *duck.Vector, row int) numeric.Number {
	n := v.Integer(row)
	return numeric.Scaled(n.High, n.Low, v.Type.Scale)
}
