package duck

import (
	"context"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// A connection prepares its statements anew after renewAfter uses. That bounds their number, and DuckDB plans one
// at every use once the catalog has changed.
const renewAfter = 64

// Repeat runs a statement that recurs, with texts for its parameters. It saves planning one that scans no table.
func (c *Conn) Repeat(ctx context.Context, sql string, texts ...string) error {
	return c.interruptible(ctx, func() error {
		statement, err := c.bind(sql, texts...)
		if err != nil {
			return err
		}
		var result capi.Result
		defer capi.DestroyResult(&result)
		capi.ExecutePrepared(statement, &result)
		return resultError(&result)
	})
}

// bind returns a statement that the connection keeps.
func (c *Conn) bind(sql string, texts ...string) (capi.PreparedStatement, error) {
	if c.binds++; c.binds%renewAfter == 0 {
		c.forgetPrepared()
	}
	statement, ok := c.prepared[sql]
	if !ok {
		if err := c.prepare(sql, &statement); err != nil {
			return statement, err
		}
		c.prepared[sql] = statement
	}
	for i, text := range texts {
		if capi.BindVarcharLength(statement, capi.IdxT(i+1), text, capi.IdxT(len(text))) == capi.StateError {
			return statement, &Error{capi.ErrorTypeInvalidInput, "the query is not valid UTF-8"}
		}
	}
	return statement, nil
}

func (c *Conn) forgetPrepared() {
	for _, statement := range c.prepared {
		capi.DestroyPrepare(&statement)
	}
	clear(c.prepared)
}
