package store

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// column is a vector that is being filled.
type column struct {
	replica.Storage
	vector  duck.Vector
	set     setter
	bounds  *replica.Column
	strings *arena
}

// setter stores a value that is not NULL, and reports whether it was well formed. Both formats of a value are
// stored alike, and two values that DuckDB cannot hold stay distinct, so that they still serve as keys.
type setter func(c *column, row int, value []byte) bool

var be = binary.BigEndian

// PostgreSQL counts from 2000, and DuckDB from 1970.
const (
	epochDays   = 10957
	dayMicros   = 86400_000_000
	epochMicros = epochDays * dayMicros
)

var binarySetters = map[replica.Kind]setter{
	replica.Boolean:  sized(1, func(c *column, row int, v []byte) { put(c, row, v[0] != 0) }),
	replica.Smallint: sized(2, func(c *column, row int, v []byte) { putInteger(c, row, int16(be.Uint16(v))) }),
	replica.Integer:  sized(4, func(c *column, row int, v []byte) { putInteger(c, row, int32(be.Uint32(v))) }),
	replica.Bigint:   sized(8, func(c *column, row int, v []byte) { putInteger(c, row, int64(be.Uint64(v))) }),
	replica.Time:     sized(8, func(c *column, row int, v []byte) { put(c, row, be.Uint64(v)) }),
	replica.Float: sized(4, func(c *column, row int, v []byte) {
		c.float(row, float64(math.Float32frombits(be.Uint32(v))))
	}),
	replica.Double:    sized(8, func(c *column, row int, v []byte) { c.float(row, math.Float64frombits(be.Uint64(v))) }),
	replica.Date:      sized(4, func(c *column, row int, v []byte) { c.date(row, int32(be.Uint32(v))) }),
	replica.Timestamp: sized(8, func(c *column, row int, v []byte) { c.timestamp(row, int64(be.Uint64(v))) }),
	replica.Interval: sized(16, func(c *column, row int, v []byte) {
		c.interval(row, duck.Interval{Micros: int64(be.Uint64(v)), Days: int32(be.Uint32(v[8:])), Months: int32(be.Uint32(v[12:]))})
	}),
	replica.UUID:    sized(16, (*column).uuid),
	replica.Decimal: (*column).binaryDecimal,
}

func setterOf(c table.Column, format table.Format) setter {
	kind := c.Storage().Kind
	switch {
	case kind != replica.Varchar && format == table.Binary:
		return binarySetters[kind]
	case kind != replica.Varchar:
		return textSetters[kind]
	case c.Type == pgtype.NumericOID:
		return (*column).textNumeric
	case c.Type == pgtype.BPCharOID && c.Modifier >= 0:
		return func(c *column, row int, v []byte) bool { return c.text(row, bytes.TrimRight(v, " ")) }
	}
	return (*column).text
}

func sized(size int, set func(c *column, row int, value []byte)) setter {
	return func(c *column, row int, value []byte) bool {
		if len(value) != size {
			return false
		}
		set(c, row, value)
		return true
	}
}

func put[T any](c *column, row int, value T) { *duck.At[T](&c.vector, row) = value }

// putInteger counts its digits, which tell when a product with a numeric needs no more than 64 bits.
func putInteger[T int16 | int32 | int64](c *column, row int, value T) {
	size := uint64(value)
	if value < 0 {
		size = -size
	}
	for size >= powersOfTen[c.bounds.Digits] {
		c.bounds.Digits++
	}
	put(c, row, value)
}

func (c *column) text(row int, value []byte) bool {
	c.strings.store(&c.vector, row, value)
	return true
}

func (c *column) uuid(row int, v []byte) {
	put(c, row, duck.Int128{High: int64(be.Uint64(v) ^ 1<<63), Low: be.Uint64(v[8:])})
}

func (c *column) float(row int, f float64) {
	if f != f {
		// Go's own NaN has a payload, which a binary result would show.
		f = math.Float64frombits(0x7ff8 << 48)
	}
	if f-f != 0 {
		c.bounds.Special = true
	}
	if c.Kind == replica.Float {
		put(c, row, float32(f))
	} else {
		put(c, row, f)
	}
}

func (c *column) date(row int, days int32) {
	if days == math.MaxInt32 || days == math.MinInt32 {
		c.bounds.Special = true
		put(c, row, max(days, -math.MaxInt32))
		return
	}
	put(c, row, days+epochDays)
}

func (c *column) timestamp(row int, micros int64) {
	switch {
	case micros == math.MaxInt64 || micros == math.MinInt64:
		c.bounds.Special = true
		put(c, row, max(micros, -math.MaxInt64))
	case micros >= math.MaxInt64-epochMicros:
		// DuckDB ends 30 years before PostgreSQL does. These go long before PostgreSQL's first date.
		c.bounds.Unfit = true
		put(c, row, micros-math.MaxInt64-1<<62)
	default:
		put(c, row, micros+epochMicros)
	}
}

var (
	endlessInterval   = duck.Interval{Months: math.MaxInt32, Days: math.MaxInt32, Micros: math.MaxInt64}
	beginlessInterval = duck.Interval{Months: math.MinInt32, Days: math.MinInt32, Micros: math.MinInt64}
)

func (c *column) interval(row int, value duck.Interval) {
	if value == endlessInterval || value == beginlessInterval {
		c.bounds.Unfit = true
	}
	put(c, row, value)
}
