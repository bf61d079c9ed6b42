package frontend

import (
	"context"
	"io"

	"accelproxy/internal/wire"
)

// Result says who answers an execution. It is an Answer, or UseSource.
type Result struct{ rows Rows }

// UseSource sends the execution on to the source. Nothing has been done that the client could see.
var UseSource Result

// Answer has rows go to the client in the source's place.
func Answer(rows Rows) Result { return Result{rows} }

// UsesSource reports whether r is UseSource.
func (r Result) UsesSource() bool { return r.rows == nil }

// Rows is an answer. It may stay open across other statements, as a portal does.
type Rows interface {
	// Next returns io.EOF after the last batch. A batch is valid until the next call.
	Next(ctx context.Context, backend wire.Backend) (wire.Batch, error)
	// Tag is the command tag, or "" for a SELECT's.
	Tag() string
	Close()
}

// RowsOf is an answer that is complete already.
func RowsOf(batch wire.Batch, tag string) Rows { return &batchRows{batch, tag} }

type batchRows struct {
	batch wire.Batch
	tag   string
}

func (r *batchRows) Next(context.Context, wire.Backend) (batch wire.Batch, err error) {
	if batch, r.batch = r.batch, (wire.Batch{}); batch.Rows == 0 {
		err = io.EOF
	}
	return batch, err
}

func (r *batchRows) Tag() string { return r.tag }
func (*batchRows) Close()        {}
