package store

import (
	"fmt"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

func (x *tx) Delete(t table.Table, rows []table.Deletion) (int64, error) {
	return x.delete(t, rows, func(sql string) (int64, error) { return x.conn.Exec(x.ctx, sql) })
}

// DeleteInto leaves the log's rows in its appender, to be written with those that an Insert adds.
func (x *tx) DeleteInto(t table.Table, rows []table.Deletion, log table.Table) (int64, error) {
	appender, err := x.appender(log.Name)
	if err != nil {
		return 0, err
	}
	x.logs[log.Name] = appender
	returning := " RETURNING -1::" + log.Columns[0].Storage().String()
	for _, c := range log.Columns[1:] {
		returning += ", " + replica.ColumnName(c.Number)
	}
	return x.delete(t, rows, func(sql string) (int64, error) { return x.conn.ExecInto(x.ctx, sql+returning, appender) })
}

func deletions(rows []table.Deletion) keyList {
	return keyList{len(rows), func(i int) (table.Row, int) { return rows[i].Key, rows[i].Count }}
}

func (x *tx) delete(t table.Table, rows []table.Deletion, run func(sql string) (int64, error)) (int64, error) {
	list := deletions(rows)
	return x.search(t, list, func(keys, join string, hinted bool) (int64, error) {
		if !t.Duplicates {
			return run(fmt.Sprintf("DELETE FROM %s t USING %s k WHERE %s", t.Name, keys, join))
		}
		found := fmt.Sprintf("SELECT t.rowid AS id FROM %s t JOIN %s k ON %s ", t.Name, keys, join)
		if list.count == 1 {
			found += fmt.Sprint("LIMIT ", list.rows()) // It is quicker to plan.
		} else {
			found += "QUALIFY row_number() OVER (PARTITION BY k.c0) <= k." + replica.ColumnName(countColumn)
		}
		if hinted {
			// It is all or none, since the next try would take as many duplicates again.
			found = fmt.Sprintf("FROM (%s) QUALIFY count(*) OVER () = %d", found, list.rows())
		}
		return run(fmt.Sprintf("DELETE FROM %s WHERE rowid IN (%s)", t.Name, found))
	})
}

func (x *tx) Lookup(t table.Table, keys []table.Row, columns []int, found func(int, table.Row) error) error {
	items := "k.c0"
	for _, c := range columns {
		items += ", t." + replica.ColumnName(t.Columns[c].Number) + "::VARCHAR"
	}
	seen := make([]bool, len(keys))
	list := keyList{len(keys), func(i int) (table.Row, int) { return keys[i], 1 }}
	_, err := x.search(t, list, func(keys, join string, _ bool) (more int64, err error) {
		err = x.scan(fmt.Sprintf("SELECT %s FROM %s t JOIN %s k ON %s", items, t.Name, keys, join), func(i int, values table.Row) error {
			if seen[i] {
				return nil
			}
			seen[i], more = true, more+1
			return found(i, values)
		})
		return more, err
	})
	return err
}

// scan streams a result of one BIGINT and some VARCHARs.
func (x *tx) scan(sql string, found func(int, table.Row) error) error {
	rows, err := x.conn.Select(x.ctx, sql)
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
