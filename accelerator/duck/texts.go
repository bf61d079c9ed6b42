package duck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"accelproxy/internal/replica"

	capi "github.com/duckdb/duckdb-go-bindings"
)

// TextTable fills a temporary table with the columns of a replica.Fragment.
type TextTable struct {
	appender *Appender
	chunk    capi.DataChunk
	columns  []Vector
	rows     int
}

// NewTextTable makes the table, or empties it.
func (c *Conn) NewTextTable(ctx context.Context, name string, columns int) (*TextTable, error) {
	definitions := make([]string, columns)
	for i := range definitions {
		definitions[i] = replica.ShippedColumn(i) + " VARCHAR"
	}
	if _, err := c.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE %s (%s)", name, strings.Join(definitions, ", "))); err != nil {
		return nil, err
	}
	appender, err := c.NewAppender(name)
	if err != nil {
		return nil, err
	}
	t := &TextTable{appender: appender, chunk: NewChunk(slices.Repeat([]replica.Storage{{Kind: replica.Varchar}}, columns)), columns: make([]Vector, columns)}
	t.reset()
	return t, nil
}

func (t *TextTable) reset() {
	capi.DataChunkReset(t.chunk)
	for i := range t.columns {
		t.columns[i] = NewVector(capi.DataChunkGetVector(t.chunk, capi.IdxT(i)), Type{})
	}
	t.rows = 0
}

// Add copies a row, in which nil is NULL.
func (t *TextTable) Add(row [][]byte) error {
	for i, value := range row {
		if value == nil {
			t.columns[i].SetNull(t.rows)
		} else {
			t.columns[i].SetBytes(t.rows, value)
		}
	}
	if t.rows++; t.rows < VectorSize {
		return nil
	}
	return t.append()
}

func (t *TextTable) append() error {
	defer t.reset()
	capi.DataChunkSetSize(t.chunk, capi.IdxT(t.rows))
	return t.appender.Append(t.chunk)
}

// Flush makes the rows so far visible.
func (t *TextTable) Flush() error {
	if err := t.append(); err != nil {
		return err
	}
	return t.appender.Flush()
}

// Close drops the rows that are not flushed.
func (t *TextTable) Close() {
	capi.DestroyDataChunk(&t.chunk)
	t.appender.Discard()
}
