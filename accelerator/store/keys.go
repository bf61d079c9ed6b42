package store

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// figureColumn is beyond any table's attribute numbers.
const figureColumn = math.MaxInt16

// figure is the column of the keys that has a count of rows, or a row id.
var figure = replica.ColumnName(figureColumn)

// sought is a key.
type sought struct {
	key table.Row
	// number is its place in the caller's list.
	number int
	// rows is how many that have it are still to be found.
	rows int64
}

// keyList is keys with a figure for each. As a relation, it has a key's number as c0.
type keyList struct {
	count int
	at    func(i int) (key *sought, figure int64)
}

// withCounts has each key's rows as its figure.
func withCounts(keys []sought) keyList {
	return keyList{len(keys), func(i int) (*sought, int64) { return &keys[i], keys[i].rows }}
}

func keyColumns(t table.Table) []table.Column {
	columns := make([]table.Column, len(t.Key))
	for i, k := range t.Key {
		columns[i] = t.Columns[k]
	}
	return columns
}

// relation is keys as a table or a subquery, with the parameter that the latter needs.
type relation struct {
	sql       string
	parameter *duck.Parameter
}

// in makes a statement of SQL that reads the relation.
func (r relation) in(sql string) duck.Statement {
	return duck.Statement{SQL: sql, Parameter: r.parameter}
}

// withKeys has use read some keys. Only many take a temporary table.
func (x *tx) withKeys(t table.Table, list keyList, use func(relation) (int64, error)) (int64, error) {
	keys := table.Table{Name: "keys", Columns: slices.Concat([]table.Column{{Type: pgtype.Int8OID}, {Number: figureColumn, Type: pgtype.Int8OID}}, keyColumns(t))}
	if few := list.parameter(keys.Columns); few != nil {
		defer few.Close()
		return use(relation{few.Relation, few})
	}
	if err := x.run("CREATE OR REPLACE TEMP TABLE keys (" + definitions(keys.Columns) + ")"); err != nil {
		return 0, err
	}
	if err := x.Insert(keys, table.Text, make([]replica.Column, len(keys.Columns)), list.fill); err != nil {
		return 0, err
	}
	return use(relation{sql: keys.Name})
}

// parameter is nil where the keys cannot be one.
func (l keyList) parameter(columns []table.Column) *duck.Parameter {
	if l.count*len(columns) > duck.MostValues {
		return nil
	}
	rows := newChunk(columns, table.Text, make([]replica.Column, len(columns)))
	defer rows.close()
	if l.fill(rows.add) != nil {
		return nil
	}
	return duck.NewParameter(rows.filled(), namesOf(columns), storagesOf(columns))
}

func (l keyList) fill(add func(table.Row) error) error {
	row := make(table.Row, 2)
	for i := range l.count {
		s, figure := l.at(i)
		row[0], row[1] = strconv.AppendInt(row[0][:0], int64(s.number), 10), strconv.AppendInt(row[1][:0], figure, 10)
		row = append(row[:2], s.key...)
		if err := add(row); err != nil {
			return err
		}
	}
	return nil
}

// hasNull reports that the store may hold NULL for one of a column's values, as it does for NaN in a DECIMAL.
func (l keyList) hasNull(column int) bool {
	for i := range l.count {
		if s, _ := l.at(i); s.key[column] == nil || string(s.key[column]) == "NaN" {
			return true
		}
	}
	return false
}

// matching compares the table t to a row of keys.
func matching(t table.Table, key string, hasNull func(column int) bool) string {
	var conditions []string
	for i, k := range t.Key {
		c := t.Columns[k]
		form := "t.%[1]s = %[2]s.%[1]s"
		switch kind := c.Storage().Kind; {
		case t.Duplicates && slices.Contains([]replica.Kind{replica.Float, replica.Double, replica.Interval}, kind):
			// Equal values of these can print differently: -0 and 0, or a month and 30 days.
			form = "t.%[1]s::VARCHAR IS NOT DISTINCT FROM %[2]s.%[1]s::VARCHAR"
		case (t.Duplicates || kind == replica.Decimal) && hasNull(i):
			// This form skips no row group.
			form = "t.%[1]s IS NOT DISTINCT FROM %[2]s.%[1]s"
		}
		conditions = append(conditions, fmt.Sprintf(form, replica.ColumnName(c.Number), key))
	}
	return strings.Join(conditions, " AND ")
}
