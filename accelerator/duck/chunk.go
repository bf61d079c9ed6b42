package duck

import (
	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/internal/replica"
)

// TypeIDs has DuckDB's type for each kind that needs no width.
var TypeIDs = map[replica.Kind]capi.Type{
	replica.Boolean: capi.TypeBoolean, replica.Smallint: capi.TypeSmallInt, replica.Integer: capi.TypeInteger,
	replica.Bigint: capi.TypeBigInt, replica.Float: capi.TypeFloat, replica.Double: capi.TypeDouble,
	replica.Date: capi.TypeDate, replica.Time: capi.TypeTime, replica.Timestamp: capi.TypeTimestamp,
	replica.Interval: capi.TypeInterval, replica.UUID: capi.TypeUUID, replica.Varchar: capi.TypeVarchar,
}

func logicalType(s replica.Storage) capi.LogicalType {
	if s.Kind == replica.Decimal {
		return capi.CreateDecimalType(uint8(s.Precision), uint8(s.Scale))
	}
	return capi.CreateLogicalType(TypeIDs[s.Kind])
}

// NewChunk makes an empty chunk, which the caller destroys.
func NewChunk(columns []replica.Storage) capi.DataChunk {
	types := make([]capi.LogicalType, len(columns))
	for i, c := range columns {
		types[i] = logicalType(c)
		defer capi.DestroyLogicalType(&types[i])
	}
	return capi.CreateDataChunk(types)
}

// Project makes a chunk that shares the first columns of another. The caller destroys it.
func Project(chunk capi.DataChunk, columns []replica.Storage) capi.DataChunk {
	part := NewChunk(columns)
	for i := range capi.IdxT(len(columns)) {
		capi.VectorReferenceVector(capi.DataChunkGetVector(part, i), capi.DataChunkGetVector(chunk, i))
	}
	capi.DataChunkSetSize(part, capi.DataChunkGetSize(chunk))
	return part
}

// ColumnOf gives the values of a result's column that has no NULLs. T must be the type in which they are held.
func ColumnOf[T any](chunk capi.DataChunk, column int) []T {
	v := NewVector(capi.DataChunkGetVector(chunk, capi.IdxT(column)), Type{})
	return Values[T](&v, int(capi.DataChunkGetSize(chunk)))
}
