package duck

import (
	"context"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// Appender gathers rows for a table. Writing them costs as much as a statement, however few they are.
type Appender struct {
	raw capi.Appender
}

// NewAppender makes an appender, which must be discarded in the end.
func (c *Conn) NewAppender(table string) (*Appender, error) {
	a := new(Appender)
	if err := a.check(capi.AppenderCreate(c.Raw, "", table, &a.raw)); err != nil {
		capi.AppenderDestroy(&a.raw)
		return nil, err
	}
	return a, nil
}

// Columns is the number of columns that a chunk has.
func (a *Appender) Columns() int { return int(capi.AppenderColumnCount(a.raw)) }

// Name adds a column to those that a chunk has, once any is named. The table's others are then left NULL.
func (a *Appender) Name(column string) error { return a.check(capi.AppenderAddColumn(a.raw, column)) }

// NewChunk makes an empty chunk of the table's columns, which the caller destroys.
func (a *Appender) NewChunk() capi.DataChunk {
	types := make([]capi.LogicalType, capi.AppenderColumnCount(a.raw))
	for i := range types {
		types[i] = capi.AppenderColumnType(a.raw, capi.IdxT(i))
		defer capi.DestroyLogicalType(&types[i])
	}
	return capi.CreateDataChunk(types)
}

// Append copies a chunk.
func (a *Appender) Append(chunk capi.DataChunk) error {
	return a.check(capi.AppendDataChunk(a.raw, chunk))
}

// ExecInto is Exec for a statement that returns rows, which it appends and counts.
func (c *Conn) ExecInto(ctx context.Context, sql string, a *Appender) (rows int64, err error) {
	// The result is not streamed: a full appender writes, which would end it.
	var result capi.Result
	defer capi.DestroyResult(&result)
	for err = c.query(ctx, sql, &result); err == nil; {
		chunk := capi.FetchChunk(result)
		if chunk.Ptr == nil {
			return rows, resultError(&result)
		}
		rows, err = rows+int64(capi.DataChunkGetSize(chunk)), a.Append(chunk)
		capi.DestroyDataChunk(&chunk)
	}
	return 0, err
}

// Flush writes the rows.
func (a *Appender) Flush() error { return a.check(capi.AppenderFlush(a.raw)) }

// Discard drops the rows that are not written yet, and the appender.
func (a *Appender) Discard() {
	capi.AppenderClear(a.raw)
	capi.AppenderDestroy(&a.raw)
}

func (a *Appender) check(state capi.State) error {
	if state != capi.StateError {
		return nil
	}
	data := capi.AppenderErrorData(a.raw)
	defer capi.DestroyErrorData(&data)
	return &Error{capi.ErrorDataErrorType(data), capi.ErrorDataMessage(data)}
}
