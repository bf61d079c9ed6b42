package encode

import (
	"encoding/binary"
	"math"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/numeric"
)

const jsonbVersion = 1

func binaryFunc(t duck.Type, oid uint32) ValueFunc {
	switch {
	case t.ID == capi.TypeVarchar && oid == pgtype.NumericOID:
		return func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
			return numeric.AppendBinary(dst, v.Bytes(row))
		}
	case t.ID == capi.TypeVarchar && oid == pgtype.JSONBOID:
		return func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
			return plain(append(dst, jsonbVersion), v, row)
		}
	}
	return binaryFuncs[t.ID]
}

var binaryFuncs = map[capi.Type]ValueFunc{
	capi.TypeSQLNull:     null,
	capi.TypeVarchar:     plain,
	capi.TypeBlob:        plain,
	capi.TypeInteger:     fourBytes,
	capi.TypeFloat:       fourBytes,
	capi.TypeBigInt:      eightBytes,
	capi.TypeDouble:      eightBytes,
	capi.TypeTime:        eightBytes,
	capi.TypeHugeInt:     numericBinary,
	capi.TypeDecimal:     numericBinary,
	capi.TypeTimestamp:   timestampBinary,
	capi.TypeTimestampTZ: timestampBinary,
	capi.TypeBoolean: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return append(dst, *duck.At[byte](v, row)), nil
	},
	capi.TypeTinyInt: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return binary.BigEndian.AppendUint16(dst, uint16(*duck.At[int8](v, row))), nil
	},
	capi.TypeSmallInt: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return binary.BigEndian.AppendUint16(dst, *duck.At[uint16](v, row)), nil
	},
	capi.TypeDate: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		days, err := SourceDate(*duck.At[int32](v, row))
		return binary.BigEndian.AppendUint32(dst, uint32(days)), err
	},
	capi.TypeInterval: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		interval := duck.At[duck.Interval](v, row)
		dst = binary.BigEndian.AppendUint64(dst, uint64(interval.Micros))
		dst = binary.BigEndian.AppendUint32(dst, uint32(interval.Days))
		return binary.BigEndian.AppendUint32(dst, uint32(interval.Months)), nil
	},
	capi.TypeUUID: func(dst []byte, v *duck.Vector, row int) ([]byte, error) {
		return appendUUID(dst, *duck.At[duck.Int128](v, row)), nil
	},
}

func fourBytes(dst []byte, v *duck.Vector, row int) ([]byte, error) {
	return binary.BigEndian.AppendUint32(dst, *duck.At[uint32](v, row)), nil
}

func eightBytes(dst []byte, v *duck.Vector, row int) ([]byte, error) {
	return binary.BigEndian.AppendUint64(dst, *duck.At[uint64](v, row)), nil
}

func timestampBinary(dst []byte, v *duck.Vector, row int) ([]byte, error) {
	micros, err := SourceTimestamp(*duck.At[int64](v, row))
	return binary.BigEndian.AppendUint64(dst, uint64(micros)), err
}

func numericBinary(dst []byte, v *duck.Vector, row int) ([]byte, error) {
	var room [48]byte
	text, err := numericText(room[:0], v, row)
	if err != nil {
		return dst, err
	}
	return numeric.AppendBinary(dst, text)
}

func appendUUID(dst []byte, id duck.Int128) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(id.High^math.MinInt64)), id.Low)
}
