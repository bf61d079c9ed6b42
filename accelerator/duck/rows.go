package duck

import (
	"context"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// Rows is a result that DuckDB produces as it is read.
type Rows struct {
	Types []Type

	conn    *Conn
	result  capi.Result
	current capi.DataChunk
	vectors []Vector
	// end tells the pace that the statement is over.
	end func()
}

// Chunk is up to VectorSize rows.
type Chunk struct {
	Rows    int
	Columns []Vector
}

// Next returns a chunk that is valid until the next call. A chunk of no rows is the end.
func (r *Rows) Next(ctx context.Context) (Chunk, error) {
	capi.DestroyDataChunk(&r.current)
	err := r.conn.interruptible(ctx, func() error {
		if r.current = capi.FetchChunk(r.result); r.current.Ptr == nil {
			return resultError(&r.result)
		}
		return nil
	})
	if err != nil || r.current.Ptr == nil {
		return Chunk{}, err
	}
	r.vectors = r.vectors[:0]
	for i, t := range r.Types {
		r.vectors = append(r.vectors, NewVector(capi.DataChunkGetVector(r.current, capi.IdxT(i)), t))
	}
	return Chunk{int(capi.DataChunkGetSize(r.current)), r.vectors}, nil
}

// Name is a column's name.
func (r *Rows) Name(column int) string { return capi.ColumnName(&r.result, capi.IdxT(column)) }

// Close releases the result, read to its end or not.
func (r *Rows) Close() {
	capi.DestroyDataChunk(&r.current)
	capi.DestroyResult(&r.result)
	r.end()
}
