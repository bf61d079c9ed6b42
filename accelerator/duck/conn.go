package duck

import (
	"context"
	"sync"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// interruptEvery repeats an interrupt, because DuckDB forgets one that comes just before a statement starts.
const interruptEvery = 2 * time.Millisecond

// Conn is a connection. It serves one goroutine at a time.
type Conn struct {
	Raw capi.Connection

	fatal    chan<- error
	pace     *pace
	prepared map[string]*prepared
}

// Close rolls back any open transaction and disconnects.
func (c *Conn) Close() {
	c.forgetPrepared()
	capi.Disconnect(&c.Raw)
}

// Exec runs one or more statements and returns the number of rows that the last one changed.
// Cancelling ctx interrupts it, and the error is then ctx's cause.
func (c *Conn) Exec(ctx context.Context, sql string) (changed int64, err error) {
	var result capi.Result
	defer capi.DestroyResult(&result)
	defer c.pace.begin()()
	err = c.interruptible(ctx, func() error {
		capi.Query(c.Raw, sql, &result)
		return resultError(&result)
	})
	if err != nil {
		return 0, err
	}
	return int64(capi.RowsChanged(&result)), nil
}

// Query starts one statement. Close its rows before the connection runs another.
func (c *Conn) Query(ctx context.Context, sql string) (*Rows, error) {
	var statement capi.PreparedStatement
	defer capi.DestroyPrepare(&statement)
	return c.stream(ctx, &statement, func() error { return c.prepare(sql, &statement) })
}

// Select is Query for a SELECT, and refuses anything else. It plans once, where DuckDB plans a prepared
// statement both when it is prepared and when it runs.
func (c *Conn) Select(ctx context.Context, sql string) (*Rows, error) {
	text := &Parameter{value: textValue(sql)}
	if text.value.Ptr == nil {
		return nil, &Error{capi.ErrorTypeInvalidInput, "the query is not valid UTF-8"}
	}
	defer text.Close()
	return c.Stream(ctx, Statement{"FROM query($1)", text})
}

func (c *Conn) prepare(sql string, statement *capi.PreparedStatement) error {
	if capi.Prepare(c.Raw, sql, statement) == capi.StateError {
		defer capi.DestroyPrepare(statement)
		return &Error{capi.ErrorTypeBinder, capi.PrepareError(*statement)}
	}
	return nil
}

func (c *Conn) stream(ctx context.Context, statement *capi.PreparedStatement, prepare func() error) (*Rows, error) {
	rows := &Rows{conn: c, end: sync.OnceFunc(c.pace.begin())}
	err := c.interruptible(ctx, func() error {
		if err := prepare(); err != nil {
			return err
		}
		return execute(*statement, &rows.result)
	})
	if err != nil {
		rows.Close()
		return nil, err
	}
	rows.Types = make([]Type, capi.ColumnCount(&rows.result))
	for i := range rows.Types {
		rows.Types[i] = takeType(capi.ColumnLogicalType(&rows.result, capi.IdxT(i)))
	}
	return rows, nil
}

// Strings returns a small result whose columns are all VARCHAR. NULL reads as "".
func (c *Conn) Strings(ctx context.Context, sql string) ([][]string, error) {
	rows, err := c.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for _, t := range rows.Types {
		if t.ID != capi.TypeVarchar {
			return nil, &Error{capi.ErrorTypeMismatchType, "every column must be VARCHAR"}
		}
	}
	var table [][]string
	for {
		chunk, err := rows.Next(ctx)
		if err != nil || chunk.Rows == 0 {
			return table, err
		}
		for row := range chunk.Rows {
			values := make([]string, len(chunk.Columns))
			for i, v := range chunk.Columns {
				if v.Valid(row) {
					values[i] = string(v.Bytes(row))
				}
			}
			table = append(table, values)
		}
	}
}

func (c *Conn) interruptible(ctx context.Context, call func() error) (err error) {
	defer func() {
		if IsFatal(err) {
			select {
			case c.fatal <- err:
			default:
			}
		}
	}()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if ctx.Done() == nil {
		return call()
	}
	returned := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		for {
			capi.Interrupt(c.Raw)
			select {
			case <-returned:
				return
			case <-time.After(interruptEvery):
			}
		}
	})
	err = call()
	if stop() {
		return err
	}
	// The hand-over ensures that no interrupt reaches the next statement.
	returned <- struct{}{}
	if err != nil && !IsFatal(err) {
		return context.Cause(ctx)
	}
	return err
}
