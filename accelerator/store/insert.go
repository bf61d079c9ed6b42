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

// inserter fills a chunk in place, and hands it to an appender.
type inserter struct {
	x        *tx
	appender *duck.Appender
	chunk    capi.DataChunk
	columns  []column
	rows     int
	strings  arena
}

func (x *tx) Insert(t table.Table, format table.Format, bounds []replica.Column, fill func(add func(table.Row) error) error) error {
	appender, err := x.appender(t.Name)
	if err != nil {
		return err
	}
	defer appender.Discard()
	x.inserted[t.Name] = true
	// Stored expressions are further columns, which are filled in the background.
	if appender.Columns() > len(t.Columns) {
		for _, c := range t.Columns {
			if err := appender.Name(replica.ColumnName(c.Number)); err != nil {
				return err
			}
		}
	}
	in := &inserter{x: x, appender: appender, chunk: appender.NewChunk(), columns: make([]column, len(t.Columns))}
	defer capi.DestroyDataChunk(&in.chunk)
	defer in.strings.pinner.Unpin()
	for i, c := range t.Columns {
		in.columns[i] = column{Storage: c.Storage(), set: setterOf(c, format), bounds: &bounds[i], strings: &in.strings}
	}
	in.wrap()
	if err := fill(in.add); err != nil {
		return err
	}
	if err := in.append(); err != nil {
		return err
	}
	return appender.Flush()
}

// appender takes over the one that DeleteInto has left for a log, if there is one.
func (x *tx) appender(name string) (*duck.Appender, error) {
	if appender := x.logs[name]; appender != nil {
		delete(x.logs, name)
		return appender, nil
	}
	return x.conn.NewAppender(name)
}

func (in *inserter) wrap() {
	for i := range in.columns {
		in.columns[i].vector = duck.NewVector(capi.DataChunkGetVector(in.chunk, capi.IdxT(i)), duck.Type{})
	}
}

func (in *inserter) add(row table.Row) error {
	for i := range in.columns {
		c := &in.columns[i]
		if row[i] == nil {
			c.vector.SetNull(in.rows)
		} else if !c.set(c, in.rows, row[i]) {
			return fmt.Errorf("column %d of a row is not a valid %s", i+1, c.Storage)
		}
	}
	if in.rows++; in.rows == duck.VectorSize || in.strings.used > chunkBytes {
		return in.append()
	}
	return nil
}

func (in *inserter) append() error {
	if in.rows == 0 {
		return nil
	}
	capi.DataChunkSetSize(in.chunk, capi.IdxT(in.rows))
	if err := in.appender.Append(in.chunk); err != nil {
		return err
	}
	capi.DataChunkReset(in.chunk)
	in.wrap()
	in.strings.reset()
	in.rows = 0
	return in.x.ctx.Err()
}

// arena holds a chunk's long strings until the appender has copied them, which saves a C call for each.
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
