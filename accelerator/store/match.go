package store

import (
	"fmt"
	"strings"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

func (x *tx) Delete(t table.Table, rows []table.Deletion) (int64, error) {
	return x.delete(t, rows, nil)
}

func (x *tx) DeleteInto(t table.Table, rows []table.Deletion, log table.Table) (int64, error) {
	in := x.inserter(log)
	defer in.close()
	deleted, err := x.delete(t, rows, in)
	if err != nil {
		return 0, err
	}
	return deleted, in.flush()
}

func deletions(rows []table.Deletion) []sought {
	keys := make([]sought, len(rows))
	for i, d := range rows {
		keys[i] = sought{d.Key, i, int64(d.Count)}
	}
	return keys
}

// delete takes a nil log for none.
func (x *tx) delete(t table.Table, rows []table.Deletion, log *inserter) (int64, error) {
	return (&search{tx: x, table: t, keys: deletions(rows), deletes: true, try: func(try trial) (int64, error) {
		var items []string
		if log != nil {
			items = append([]string{"-1::" + log.storages[0].String()}, log.names[1:]...)
		}
		if try.took != nil {
			items = append(items, "rowid")
		}
		if items == nil {
			return x.conn.Repeat(x.ctx, try.keys.in(deleteSQL(t, try)), nil)
		}
		return x.conn.Repeat(x.ctx, try.keys.in(deleteSQL(t, try)+" RETURNING "+strings.Join(items, ", ")), func(deleted capi.DataChunk) error {
			if try.took != nil {
				try.took(duck.ColumnOf[int64](deleted, len(items)-1)...)
			}
			if log == nil {
				return nil
			}
			return log.add(deleted)
		})
	}}).run()
}

func deleteSQL(t table.Table, try trial) string {
	if !t.Duplicates || try.hinted {
		return fmt.Sprintf("DELETE FROM %s WHERE %s", strings.TrimSuffix(t.Name+" t USING "+try.join, " USING "), try.where)
	}
	some := "QUALIFY row_number() OVER (PARTITION BY k.c0) <= k." + figure
	if try.join == "" {
		some = "LIMIT " + try.key + "." + figure
	}
	return fmt.Sprintf("DELETE FROM %s WHERE rowid IN (SELECT t.rowid FROM %s WHERE %s %s)", t.Name, try.from(t.Name), try.where, some)
}

func (x *tx) Lookup(t table.Table, keys []table.Row, columns []int, found func(int, table.Row) error) error {
	items := ".c0"
	for _, c := range columns {
		items += ", t." + replica.ColumnName(t.Columns[c].Number) + "::VARCHAR"
	}
	seen, list := make([]bool, len(keys)), make([]sought, len(keys))
	for i, key := range keys {
		list[i] = sought{key, i, 1}
	}
	_, err := (&search{tx: x, table: t, keys: list, try: func(try trial) (more int64, err error) {
		sql := fmt.Sprintf("SELECT %s FROM %s WHERE %s", try.key+items, try.from(t.Name), try.where)
		err = x.scan(try.keys.in(sql), func(i int, values table.Row) error {
			if seen[i] {
				return nil
			}
			seen[i], more = true, more+1
			return found(i, values)
		})
		return more, err
	}}).run()
	return err
}

// scan streams a result of one BIGINT and some VARCHARs.
func (x *tx) scan(statement duck.Statement, found func(int, table.Row) error) error {
	rows, err := x.conn.Stream(x.ctx, statement)
	if err != nil {
		return err
	}
	defer rows.Close()
	values := make(table.Row, len(rows.Types)-1)
	for {
		chunk, err := rows.Next(x.ctx)
		if err != nil || chunk.Rows == 0 {
			return err
		}
		for row := range chunk.Rows {
			for i := range values {
				values[i] = nil
				if v := &chunk.Columns[i+1]; v.Valid(row) {
					values[i] = v.Bytes(row)
				}
			}
			if err := found(int(*duck.At[int64](&chunk.Columns[0], row)), values); err != nil {
				return err
			}
		}
	}
}
