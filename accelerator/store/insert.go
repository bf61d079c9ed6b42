package store

import (
	"cmp"
	"fmt"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

func namesOf(columns []table.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = replica.ColumnName(c.Number)
	}
	return names
}

func storagesOf(columns []table.Column) []replica.Storage {
	storages := make([]replica.Storage, len(columns))
	for i, c := range columns {
		storages[i] = c.Storage()
	}
	return storages
}

// inserter adds chunks to some of a table's columns. Stored expressions are further ones, which are filled in the
// background.
type inserter struct {
	x        *tx
	table    string
	names    []string
	storages []replica.Storage
	// appender is made for the first chunk that is too large for a parameter.
	appender *duck.Appender
}

func (x *tx) inserter(t table.Table) *inserter {
	return &inserter{x: x, table: t.Name, names: namesOf(t.Columns), storages: storagesOf(t.Columns)}
}

// add takes its columns from the start of a chunk, which may have more.
func (in *inserter) add(rows capi.DataChunk) (err error) {
	if in.appender == nil {
		if few := duck.NewParameter(rows, in.names, in.storages); few != nil {
			defer few.Close()
			sql := fmt.Sprintf("INSERT INTO %s (%s) %s", in.table, strings.Join(in.names, ", "), few.Relation)
			_, err := in.x.conn.Repeat(in.x.ctx, duck.Statement{SQL: sql, Parameter: few}, nil)
			return err
		}
		if in.appender, err = in.x.conn.NewAppender(in.table, in.names...); err != nil {
			return err
		}
	}
	if int(capi.DataChunkGetColumnCount(rows)) > len(in.names) {
		rows = duck.Project(rows, in.storages)
		defer capi.DestroyDataChunk(&rows)
	}
	return cmp.Or(in.appender.Append(rows), in.x.ctx.Err())
}

// flush writes what the appender holds.
func (in *inserter) flush() error {
	if in.appender == nil {
		return nil
	}
	return in.appender.Flush()
}

func (in *inserter) close() {
	if in.appender != nil {
		in.appender.Discard()
	}
}

// write stores all that fill passes on, and closes both the chunk and the inserter.
func (in *inserter) write(c *chunk, fill func(add func(table.Row) error) error) error {
	defer c.close()
	defer in.close()
	err := fill(func(row table.Row) error {
		if err := c.add(row); err != nil || !c.full() {
			return err
		}
		defer c.reset()
		return in.add(c.filled())
	})
	if err == nil && c.rows > 0 {
		err = in.add(c.filled())
	}
	if err != nil {
		return err
	}
	return in.flush()
}

func (x *tx) Insert(t table.Table, format table.Format, bounds []replica.Column, fill func(add func(table.Row) error) error) error {
	x.inserted[t.Name] = true
	return x.inserter(t).write(newChunk(t.Columns, format, bounds), fill)
}
