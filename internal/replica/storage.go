package replica

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"
)

// Kind is the DuckDB type in which values are held.
type Kind string

// The kinds. A timestamptz is a Timestamp in UTC. Varchar holds text, and every type without a kind of its
// own as PostgreSQL prints it under DateStyle ISO, IntervalStyle postgres, TimeZone UTC, hex bytea and
// shortest-exact floats. A char(n) is held without its trailing blanks.
const (
	Boolean   Kind = "BOOLEAN"
	Smallint  Kind = "SMALLINT"
	Integer   Kind = "INTEGER"
	Bigint    Kind = "BIGINT"
	Float     Kind = "FLOAT"
	Double    Kind = "DOUBLE"
	Decimal   Kind = "DECIMAL"
	Date      Kind = "DATE"
	Time      Kind = "TIME"
	Timestamp Kind = "TIMESTAMP"
	Interval  Kind = "INTERVAL"
	UUID      Kind = "UUID"
	Varchar   Kind = "VARCHAR"
)

// MaxPrecision is the most digits that a DuckDB DECIMAL holds.
const MaxPrecision = 38

// AddendScale is the scale at which numbers of unknown size are summed. It holds most quotients.
const AddendScale = 24

var kinds = map[uint32]Kind{
	pgtype.BoolOID: Boolean, pgtype.Int2OID: Smallint, pgtype.Int4OID: Integer, pgtype.Int8OID: Bigint,
	pgtype.Float4OID: Float, pgtype.Float8OID: Double, pgtype.DateOID: Date, pgtype.TimeOID: Time,
	pgtype.TimestampOID: Timestamp, pgtype.TimestamptzOID: Timestamp, pgtype.IntervalOID: Interval,
	pgtype.UUIDOID: UUID,
}

// Storage is a column's type in DuckDB.
type Storage struct {
	Kind             Kind
	Precision, Scale int
}

// StorageOf maps a base type (not a domain) and its modifier. A numeric that no DECIMAL fits is held as
// text, which keeps the scale of each value.
func StorageOf(oid uint32, typmod int32) Storage {
	if kind, ok := kinds[oid]; ok {
		return Storage{Kind: kind}
	}
	if oid == pgtype.NumericOID && typmod >= 0 {
		if p, s := NumericModifier(typmod); p <= MaxPrecision && s >= 0 && s <= p {
			return Storage{Decimal, p, s}
		}
	}
	return Storage{Kind: Varchar}
}

// NumericModifier unpacks numeric(precision, scale).
func NumericModifier(typmod int32) (precision, scale int) {
	m := int(typmod - 4)
	return m >> 16, ((m & 0x7ff) ^ 1024) - 1024
}

func (s Storage) String() string {
	if s.Kind == Decimal {
		return fmt.Sprintf("DECIMAL(%d,%d)", s.Precision, s.Scale)
	}
	return string(s.Kind)
}

// ColumnName is the DuckDB name of a leaf table's column.
func ColumnName(attnum int16) string { return fmt.Sprintf("c%d", attnum) }
