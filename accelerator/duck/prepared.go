package duck

import (
	"context"

	capi "github.com/duckdb/duckdb-go-bindings"
)

const (
	// A statement is prepared anew after renewAfter uses: DuckDB plans one at every use once the catalog has changed.
	renewAfter = 16
	// mostPrepared bounds the statements that a connection keeps.
	mostPrepared = 256
)

// Statement is one that recurs. It is parsed once, and planned once too if it scans no table.
type Statement struct {
	SQL string
	// Parameter may be nil.
	Parameter *Parameter
}

type prepared struct {
	raw  capi.PreparedStatement
	uses int
}

// Repeat is Exec for a Statement. With take, it passes on the result's chunks and counts their rows. take may run
// other statements.
func (c *Conn) Repeat(ctx context.Context, s Statement, take func(capi.DataChunk) error) (rows int64, err error) {
	var result capi.Result
	defer capi.DestroyResult(&result)
	end := c.pace.begin()
	err = c.interruptible(ctx, func() error {
		statement, err := c.bind(s)
		if err != nil {
			return err
		}
		capi.ExecutePrepared(statement, &result)
		return resultError(&result)
	})
	if end(); err == nil && take == nil {
		return int64(capi.RowsChanged(&result)), nil
	}
	for err == nil {
		chunk := capi.FetchChunk(result)
		if chunk.Ptr == nil {
			return rows, resultError(&result)
		}
		rows, err = rows+int64(capi.DataChunkGetSize(chunk)), take(chunk)
		capi.DestroyDataChunk(&chunk)
	}
	return 0, err
}

// Stream is Query for a Statement.
func (c *Conn) Stream(ctx context.Context, s Statement) (*Rows, error) {
	var statement capi.PreparedStatement
	return c.stream(ctx, &statement, func() (err error) {
		statement, err = c.bind(s)
		return err
	})
}

// bind returns a prepared statement that the connection owns.
func (c *Conn) bind(s Statement) (capi.PreparedStatement, error) {
	p := c.prepared[s.SQL]
	if p == nil || p.uses == renewAfter {
		p = new(prepared)
		if err := c.prepare(s.SQL, &p.raw); err != nil {
			return p.raw, err
		}
		c.keep(s.SQL, p)
	}
	if p.uses++; s.Parameter != nil && capi.BindValue(p.raw, 1, s.Parameter.value) == capi.StateError {
		return p.raw, &Error{capi.ErrorTypeBinder, "the statement takes no parameter"}
	}
	return p.raw, nil
}

func (c *Conn) keep(sql string, p *prepared) {
	if old := c.prepared[sql]; old != nil {
		capi.DestroyPrepare(&old.raw)
	} else if len(c.prepared) >= mostPrepared {
		c.forgetPrepared()
	}
	c.prepared[sql] = p
}

func (c *Conn) forgetPrepared() {
	for _, p := range c.prepared {
		capi.DestroyPrepare(&p.raw)
	}
	clear(c.prepared)
}
