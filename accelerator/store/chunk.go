package store

import (
	"fmt"
	"runtime"
	"unsafe"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// chunkBytes ends a chunk early when its strings are long.
const chunkBytes = 8 << 20

// chunk is up to duck.VectorSize rows, which are filled in place.
type chunk struct {
	raw     capi.DataChunk
	columns []column
	rows    int
	strings arena
}

func newChunk(columns []table.Column, format table.Format, bounds []replica.Column) *chunk {
	c := &chunk{raw: duck.NewChunk(storagesOf(columns)), columns: make([]column, len(columns))}
	for i, of := range columns {
		c.columns[i] = column{Storage: of.Storage(), set: setterOf(of, format), bounds: &bounds[i], strings: &c.strings}
	}
	c.wrap()
	return c
}

func (c *chunk) close() {
	capi.DestroyDataChunk(&c.raw)
	c.strings.pinner.Unpin()
}

func (c *chunk) wrap() {
	for i := range c.columns {
		c.columns[i].vector = duck.NewVector(capi.DataChunkGetVector(c.raw, capi.IdxT(i)), duck.Type{})
	}
}

func (c *chunk) add(row table.Row) error {
	for i := range c.columns {
		to := &c.columns[i]
		if row[i] == nil {
			to.vector.SetNull(c.rows)
		} else if !to.set(to, c.rows, row[i]) {
			return fmt.Errorf("column %d of a row is not a valid %s", i+1, to.Storage)
		}
	}
	c.rows++
	return nil
}

func (c *chunk) full() bool { return c.rows == duck.VectorSize || c.strings.used > chunkBytes }

// filled is for DuckDB to read.
func (c *chunk) filled() capi.DataChunk {
	capi.DataChunkSetSize(c.raw, capi.IdxT(c.rows))
	return c.raw
}

func (c *chunk) reset() {
	capi.DataChunkReset(c.raw)
	c.wrap()
	c.strings.reset()
	c.rows = 0
}

// arena holds a chunk's long strings until DuckDB has copied them, which saves a C call for each.
type arena struct {
	pinner runtime.Pinner
	block  []byte
	used   int
}

func (a *arena) store(v *duck.Vector, row int, value []byte) {
	if len(value) <= duck.InlineText {
		v.SetBytes(row, value)
		return
	}
	if len(value) > cap(a.block)-len(a.block) {
		a.block = make([]byte, 0, max(len(value), min(2*cap(a.block), chunkBytes), 4<<10))
		a.pinner.Pin(unsafe.SliceData(a.block))
	}
	start := len(a.block)
	a.block = append(a.block, value...)
	a.used += len(value)
	v.SetPinned(row, a.block[start:])
}

// reset keeps the last block, which is the largest.
func (a *arena) reset() {
	a.pinner.Unpin()
	a.block, a.used = a.block[:0], 0
	if cap(a.block) > 0 {
		a.pinner.Pin(unsafe.SliceData(a.block))
	}
}
