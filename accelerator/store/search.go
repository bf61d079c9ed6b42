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

const (
	// More than fewKeys reach most row groups wherever they lie, so one pass over the table finds them soonest.
	fewKeys = 2048
	// A checkpoint may merge a table's last row group into the mergedGroups before it, which renumbers their rows.
	mergedGroups = 3
)

// keyList is the keys that are sought. Each has a number that goes with it, which the column c0 holds.
type keyList struct {
	count int
	at    func(i int) (key table.Row, number int)
}

// search looks for each key's row, in ever more of the table. try gets a relation k of keys, and its join to the
// table t. It returns the number of rows that no earlier try has found.
func (x *tx) search(t table.Table, list keyList, try func(keys, join string) (int64, error)) (found int64, err error) {
	keys, err := x.relation(t, list)
	if err != nil {
		return 0, err
	}
	join := matching(t, list.hasNaN)
	if t.Places == nil || list.count > fewKeys {
		return try(keys, join)
	}
	placed := fmt.Sprintf("(SELECT %s, k.* FROM %s t JOIN %s k ON %s)", table.PlaceColumn, t.Places.Name, keys, join)
	for _, part := range [][2]string{
		// The CASE keeps DuckDB from testing every row's key on the way.
		{placed, fmt.Sprintf("t.rowid = k.%s AND CASE WHEN %s THEN true END", table.PlaceColumn, join)},
		{keys, fmt.Sprintf("t.rowid >= %d AND %s", (t.Places.Rows/duck.RowGroup-mergedGroups)*duck.RowGroup, join)},
	} {
		more, err := try(part[0], part[1])
		if found += more; err != nil || found >= int64(list.count) {
			return found, err
		}
	}
	t.Places.Misses.Add(1)
	more, err := try(keys, join)
	return found + more, err
}

// spelledAlike are the kinds whose text means the same to PostgreSQL and DuckDB, and needs no quotes in a list.
var spelledAlike = []replica.Kind{replica.Smallint, replica.Integer, replica.Bigint, replica.UUID}

// relation holds the keys in a temporary table. A few plain ones stand in the SQL, which saves two statements.
func (x *tx) relation(t table.Table, list keyList) (string, error) {
	keys := table.Table{Name: "keys", Columns: []table.Column{{Type: pgtype.Int8OID}}}
	plain := !t.Duplicates && list.count <= fewKeys
	for _, k := range t.Key {
		keys.Columns = append(keys.Columns, t.Columns[k])
		plain = plain && slices.Contains(spelledAlike, t.Columns[k].Storage().Kind)
	}
	if plain {
		return list.spelled(keys.Columns)
	}
	if err := x.run("CREATE OR REPLACE TEMP TABLE keys (" + definitions(keys.Columns) + ")"); err != nil {
		return "", err
	}
	return keys.Name, x.Insert(keys, table.Text, make([]replica.Column, len(keys.Columns)), list.fill)
}

func (l keyList) fill(add func(table.Row) error) error {
	row := make(table.Row, 1)
	for i := range l.count {
		key, number := l.at(i)
		row = append(append(row[:0], strconv.AppendInt(row[0][:0], int64(number), 10)), key...)
		if err := add(row); err != nil {
			return err
		}
	}
	return nil
}

func (l keyList) spelled(columns []table.Column) (string, error) {
	values := make([][]string, len(columns))
	err := l.fill(func(row table.Row) error {
		for i, value := range row {
			values[i] = append(values[i], string(value))
		}
		return nil
	})
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = fmt.Sprintf("unnest(%s::%s[]) AS %s", literal("["+strings.Join(values[i], ",")+"]"), c.Storage(), replica.ColumnName(c.Number))
	}
	return "(SELECT " + strings.Join(items, ", ") + ")", err
}

func (l keyList) hasNaN(column int) bool {
	for i := range l.count {
		if key, _ := l.at(i); string(key[column]) == "NaN" {
			return true
		}
	}
	return false
}

// matching joins the table t to the keys k.
func matching(t table.Table, hasNaN func(column int) bool) string {
	var conditions []string
	for i, k := range t.Key {
		c := t.Columns[k]
		form := "t.%[1]s = k.%[1]s"
		switch kind := c.Storage().Kind; {
		case t.Duplicates && slices.Contains([]replica.Kind{replica.Float, replica.Double, replica.Interval}, kind):
			// Equal values of these can print differently: -0 and 0, or a month and 30 days.
			form = "t.%[1]s::VARCHAR IS NOT DISTINCT FROM k.%[1]s::VARCHAR"
		case t.Duplicates || kind == replica.Decimal && hasNaN(i):
			// NaN is held as NULL. This form skips no row group.
			form = "t.%[1]s IS NOT DISTINCT FROM k.%[1]s"
		}
		conditions = append(conditions, fmt.Sprintf(form, replica.ColumnName(c.Number)))
	}
	return strings.Join(conditions, " AND ")
}
