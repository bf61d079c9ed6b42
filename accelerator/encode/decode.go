package encode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
)

var widths = map[capi.Type]int{
	capi.TypeBoolean: 1, capi.TypeSmallInt: 2, capi.TypeInteger: 4, capi.TypeFloat: 4, capi.TypeDate: 4,
	capi.TypeBigInt: 8, capi.TypeDouble: 8, capi.TypeTime: 8, capi.TypeTimestamp: 8,
	capi.TypeInterval: 16, capi.TypeUUID: 16,
}

// Native converts a value in PostgreSQL's binary format to the bytes in which DuckDB holds it.
func Native(t capi.Type, value []byte) ([]byte, error) {
	if t == capi.TypeVarchar {
		if !utf8.Valid(value) {
			return nil, errors.New("text is not UTF-8")
		}
		return append([]byte{}, value...), nil
	}
	if width, ok := widths[t]; !ok || len(value) != width {
		return nil, fmt.Errorf("a value of %d bytes does not fit DuckDB type %d", len(value), t)
	}
	in, out := binary.BigEndian, binary.NativeEndian
	switch t {
	case capi.TypeBoolean:
		return []byte{min(value[0], 1)}, nil
	case capi.TypeSmallInt:
		return out.AppendUint16(nil, in.Uint16(value)), nil
	case capi.TypeInteger, capi.TypeFloat:
		return out.AppendUint32(nil, in.Uint32(value)), nil
	case capi.TypeDate:
		days, err := fromSource(int64(int32(in.Uint32(value))), epochDays, math.MaxInt32, errDateRange)
		return out.AppendUint32(nil, uint32(days)), err
	case capi.TypeTimestamp:
		micros, err := fromSource(int64(in.Uint64(value)), epochMicros, math.MaxInt64, errTimestampRange)
		return out.AppendUint64(nil, uint64(micros)), err
	case capi.TypeUUID:
		return out.AppendUint64(out.AppendUint64(nil, in.Uint64(value[8:])), in.Uint64(value)^1<<63), nil
	case capi.TypeInterval:
		v := duck.Interval{Micros: int64(in.Uint64(value)), Days: int32(in.Uint32(value[8:])), Months: int32(in.Uint32(value[12:]))}
		// These are PostgreSQL's infinite intervals, which DuckDB lacks.
		if v.Months == v.Days && (v.Days == math.MaxInt32 || v.Days == math.MinInt32) {
			return nil, errIntervalRange
		}
		return binary.Append(nil, out, v)
	default:
		return out.AppendUint64(nil, in.Uint64(value)), nil
	}
}

func fromSource(count, epoch, infinity int64, outOfRange error) (int64, error) {
	switch {
	case count == infinity:
		return infinity, nil
	case count == -infinity-1:
		return -infinity, nil
	case count >= infinity-epoch:
		return 0, outOfRange
	}
	return count + epoch, nil
}
