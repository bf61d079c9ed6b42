package duck

import (
	"fmt"
	"strings"
	"unicode/utf8"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/internal/replica"
)

// These bound a parameter. More is quicker through an Appender.
const MostValues, mostColumns, longestText = 1024, 128, 4 << 10

// FirstRow is the first of a Parameter's rows, as a struct. DuckDB copies the row for each mention.
const FirstRow = "($1[1])"

// Parameter is a few rows as the parameter of a Statement. That spares the planning of an Appender's write, and
// the two statements that fill a temporary table.
type Parameter struct {
	// Relation is a subquery that has the rows. Its text depends only on their columns.
	Relation string
	value    capi.Value
}

// NewParameter copies the first columns of a chunk. It returns nil if they are too much for a parameter.
func NewParameter(chunk capi.DataChunk, names []string, columns []replica.Storage) *Parameter {
	count := int(capi.DataChunkGetSize(chunk))
	if count*len(names) > MostValues || len(names) > mostColumns {
		return nil
	}
	types, vectors, fields := make([]capi.LogicalType, len(names)), make([]Vector, len(names)), make([]string, len(names))
	for i, c := range columns {
		types[i], fields[i] = logicalType(c), names[i]+" "+c.String()
		defer capi.DestroyLogicalType(&types[i])
		vectors[i] = NewVector(capi.DataChunkGetVector(chunk, capi.IdxT(i)), Type{Width: c.Precision})
	}
	rowType := capi.CreateStructType(types, names)
	defer capi.DestroyLogicalType(&rowType)
	rows := make([]capi.Value, count)
	defer destroyValues(rows)
	for row := range rows {
		if rows[row] = structOf(rowType, vectors, columns, row); rows[row].Ptr == nil {
			return nil
		}
	}
	return &Parameter{fmt.Sprintf("(SELECT unnest($1::STRUCT(%s)[], max_depth := 2))", strings.Join(fields, ", ")), capi.CreateListValue(rowType, rows)}
}

// Close frees the copy.
func (p *Parameter) Close() { capi.DestroyValue(&p.value) }

func destroyValues(values []capi.Value) {
	for i := range values {
		capi.DestroyValue(&values[i])
	}
}

func structOf(rowType capi.LogicalType, vectors []Vector, columns []replica.Storage, row int) capi.Value {
	values := make([]capi.Value, len(vectors))
	defer destroyValues(values)
	for i := range values {
		if values[i] = valueOf(&vectors[i], columns[i], row); values[i].Ptr == nil {
			return capi.Value{}
		}
	}
	return capi.CreateStructValue(rowType, values)
}

// valueOf has no Ptr for a text that a parameter cannot take.
func valueOf(v *Vector, c replica.Storage, row int) capi.Value {
	if !v.Valid(row) {
		return capi.CreateNullValue()
	}
	switch c.Kind {
	case replica.Boolean:
		return capi.CreateBool(*At[bool](v, row))
	case replica.Smallint:
		return capi.CreateInt16(*At[int16](v, row))
	case replica.Integer:
		return capi.CreateInt32(*At[int32](v, row))
	case replica.Bigint:
		return capi.CreateInt64(*At[int64](v, row))
	case replica.Float:
		return capi.CreateFloat(*At[float32](v, row))
	case replica.Double:
		return capi.CreateDouble(*At[float64](v, row))
	case replica.Date:
		return capi.CreateDate(*At[capi.Date](v, row))
	case replica.Time:
		return capi.CreateTime(*At[capi.Time](v, row))
	case replica.Timestamp:
		return capi.CreateTimestamp(*At[capi.Timestamp](v, row))
	case replica.Interval:
		return capi.CreateInterval(*At[capi.Interval](v, row))
	case replica.UUID:
		held := At[Int128](v, row)
		return capi.CreateUUID(capi.NewUHugeInt(held.Low, uint64(held.High)^1<<63))
	case replica.Decimal:
		digits := v.Integer(row)
		return capi.CreateDecimal(capi.NewDecimal(uint8(c.Precision), uint8(c.Scale), capi.NewHugeInt(digits.Low, digits.High)))
	}
	if text := v.Bytes(row); len(text) <= longestText {
		return textValue(string(text))
	}
	return capi.Value{}
}

// textValue has no Ptr unless the text is valid UTF-8.
func textValue(text string) capi.Value {
	if !utf8.ValidString(text) {
		return capi.Value{}
	}
	return capi.CreateVarcharLength(text, capi.IdxT(len(text)))
}
