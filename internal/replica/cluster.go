package replica

import (
	"fmt"
	"time"
)

// SetDistributionKey moves tables to the cluster, where Command.Columns spreads their rows, or with NoKey, back.
const SetDistributionKey Action = "set_distribution_key"

// NoKey stands for a column in SetDistributionKey.
const NoKey = "none"

// ClusterName is the PinRequest.Node that prefers the cluster for tables which a node has too.
const ClusterName = "cluster"

// BothPlaces is the Place of a table that a node has, and the cluster too.
const BothPlaces = "both"

// Fragment is a query for Trino, whose result DuckDB reads as a table of texts.
type Fragment struct {
	Name, SQL string
	Columns   int
	// Piecewise says that the query may run on one piece of the result after another, since it treats each row by itself.
	Piecewise bool `cbor:",omitempty"`
}

// ShippedColumn names a column of that table, from zero on.
func ShippedColumn(i int) string { return fmt.Sprintf("f%d", i+1) }

// Distribution is a table's copy in the cluster.
type Distribution struct {
	// Replicated is set for a table that a node holds too, and that has no Key.
	Replicated bool
	Key        string
	// Skew is the size of the largest bucket, as a multiple of the mean.
	Skew  float64
	Files int
	State State
}

// ClusterStatus is the condition of Trino, its catalog and its warehouse.
type ClusterStatus struct {
	Address, Warehouse string
	// Problem is "" while it takes queries.
	Problem string
	Workers int
	// Running counts the fragments now, and Served those that have ended well.
	Running, Served int64
	Checked         time.Time
}

// A value has three forms on its way through the cluster: DuckDB's, that of a column in Iceberg, and the text in which
// Trino ships it. Times are counts of microseconds there, which hold the infinities too.

// IcebergType is the column's type in Iceberg.
func (s Storage) IcebergType() string {
	switch s.Kind {
	case Smallint, Integer, Bigint, Time, Timestamp:
		return "long"
	case Decimal:
		return fmt.Sprintf("decimal(%d, %d)", s.Precision, s.Scale)
	case Boolean:
		return "boolean"
	case Float:
		return "float"
	case Double:
		return "double"
	case Date:
		return "date"
	default:
		return "string"
	}
}

// ToIceberg is the DuckDB expression that gives a value its IcebergType.
func (s Storage) ToIceberg(value string) string {
	return s.Kind.convert(value, map[Kind]string{
		Smallint: "CAST(%s AS BIGINT)", Integer: "CAST(%s AS BIGINT)", UUID: "CAST(%s AS VARCHAR)", Time: "epoch_us(%s)",
		Timestamp: "CASE %[1]s WHEN 'infinity' THEN 9223372036854775807 WHEN '-infinity' THEN -9223372036854775807 ELSE epoch_us(%[1]s) END",
		Interval: "(datepart('year', %[1]s) * 12 + datepart('month', %[1]s)) || ' ' || datepart('day', %[1]s) || ' ' || " +
			"(datepart('hour', %[1]s) * 3600000000 + datepart('minute', %[1]s) * 60000000 + datepart('microsecond', %[1]s))",
	})
}

// Ship is the Trino expression whose text FromShipped reads.
func (s Storage) Ship(value string) string {
	return s.Kind.convert(value, map[Kind]string{Date: "date_diff('day', DATE '1970-01-01', %s)"})
}

// FromShipped is the DuckDB expression that makes a value of a shipped text.
func (s Storage) FromShipped(text string) string {
	return fmt.Sprintf("CAST(%s AS %s)", s.Kind.convert(text, map[Kind]string{
		Date: "CASE %[1]s WHEN '2147483647' THEN DATE 'infinity' WHEN '-2147483647' THEN DATE '-infinity' " +
			"ELSE DATE '1970-01-01' + CAST(%[1]s AS INTEGER) END",
		Timestamp: "CASE %[1]s WHEN '9223372036854775807' THEN TIMESTAMP 'infinity' WHEN '-9223372036854775807' THEN TIMESTAMP '-infinity' " +
			"ELSE make_timestamp(CAST(%[1]s AS BIGINT)) END",
		Time: "CASE %[1]s WHEN '86400000000' THEN TIME '24:00:00' ELSE CAST(make_timestamp(CAST(%[1]s AS BIGINT)) AS TIME) END",
		Interval: "to_months(CAST(split_part(%[1]s, ' ', 1) AS INTEGER)) + to_days(CAST(split_part(%[1]s, ' ', 2) AS INTEGER)) + " +
			"to_microseconds(CAST(split_part(%[1]s, ' ', 3) AS BIGINT))",
	}), s)
}

func (k Kind) convert(value string, formats map[Kind]string) string {
	if format, ok := formats[k]; ok {
		return fmt.Sprintf(format, value)
	}
	return value
}
