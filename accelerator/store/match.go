package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// withKeys runs use while the temporary table keys holds each key, and in c0 a number that goes with it.
func (x *tx) withKeys(t table.Table, count int, key func(i int) (table.Row, int), use func() error) error {
	keys := table.Table{Name: "keys", Columns: []table.Column{{Type: pgtype.Int8OID}}}
	for _, k := range t.Key {
		keys.Columns = append(keys.Columns, t.Columns[k])
	}
	if err := x.run("CREATE OR REPLACE TEMP TABLE keys (" + definitions(keys.Columns) + ")"); err != nil {
		return err
	}
	err := x.Insert(keys, table.Text, make([]replica.Column, len(keys.Columns)), func(add func(table.Row) error) error {
		row := make(table.Row, len(keys.Columns))
		for i := range count {
			values, number := key(i)
			row[0] = strconv.AppendInt(row[0][:0], int64(number), 10)
			copy(row[1:], values)
			if err := add(row); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return use()
}

// matching joins the table t to the keys k.
func matching(t table.Table) string {
	var conditions []string
	for _, k := range t.Key {
		c := t.Columns[k]
		form := "t.%[1]s = k.%[1]s"
		switch kind := c.Storage().Kind; {
		case t.Duplicates && slices.Contains([]replica.Kind{replica.Float, replica.Double, replica.Interval}, kind):
			// Equal values of these can print differently: -0 and 0, or a month and 30 days.
			form = "t.%[1]s::VARCHAR IS NOT DISTINCT FROM k.%[1]s::VARCHAR"
		case t.Duplicates || kind == replica.Decimal: // NaN is held as NULL.
			form = "t.%[1]s IS NOT DISTINCT FROM k.%[1]s"
		}
		conditions = append(conditions, fmt.Sprintf(form, replica.ColumnName(c.Number)))
	}
	return strings.Join(conditions, " AND ")
}

func (x *tx) Delete(t table.Table, rows []table.Deletion) (int64, error) {
	return x.delete(t, rows, "%s")
}

func (x *tx) DeleteInto(t table.Table, rows []table.Deletion, log table.Table) (int64, error) {
	values := "-1"
	for _, c := range log.Columns[1:] {
		values += ", " + replica.ColumnName(c.Number)
	}
	return x.delete(t, rows, "WITH gone AS (%s RETURNING "+values+") INSERT INTO "+log.Name+" FROM gone")
}

// delete runs its statement within a format.
func (x *tx) delete(t table.Table, rows []table.Deletion, within string) (deleted int64, err error) {
	sql := fmt.Sprintf("DELETE FROM %s t USING keys k WHERE %s", t.Name, matching(t))
	if t.Duplicates {
		sql = fmt.Sprintf(`DELETE FROM %[1]s WHERE rowid IN (SELECT t.rowid FROM %[1]s t JOIN keys k ON %s
			QUALIFY row_number() OVER (PARTITION BY k.rowid) <= k.c0)`, t.Name, matching(t))
	}
	err = x.withKeys(t, len(rows), func(i int) (table.Row, int) { return rows[i].Key, rows[i].Count }, func() (err error) {
		deleted, err = x.exec(fmt.Sprintf(within, sql))
		return err
	})
	return deleted, err
}

func (x *tx) Lookup(t table.Table, keys []table.Row, columns []int, found func(int, table.Row) error) error {
	list := "k.c0"
	for _, c := range columns {
		list += ", t." + replica.ColumnName(t.Columns[c].Number) + "::VARCHAR"
	}
	return x.withKeys(t, len(keys), func(i int) (table.Row, int) { return keys[i], i }, func() error {
		return x.scan(fmt.Sprintf("SELECT %s FROM %s t JOIN keys k ON %s", list, t.Name, matching(t)), found)
	})
}

// scan streams a result of one BIGINT and some VARCHARs.
func (x *tx) scan(sql string, found func(int, table.Row) error) error {
	rows, err := x.conn.Query(x.ctx, sql)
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
