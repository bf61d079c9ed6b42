package store

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

const (
	// More than fewKeys are too many to spell out in SQL.
	fewKeys = 2048
	// countColumn is beyond any table's attribute numbers.
	countColumn = math.MaxInt16
)

// keyList is the keys that are sought. As a relation, it has a key's place in the list as c0, and where rows can
// have duplicates, the number of them in countColumn.
type keyList struct {
	count int
	at    func(i int) (key table.Row, rows int)
}

// search looks for each key's rows. try gets a relation k of keys, and its join to the table t. It returns the
// number of rows that no earlier try has found. A try that is hinted may be followed by another.
func (x *tx) search(t table.Table, list keyList, try func(keys, join string, hinted bool) (int64, error)) (found int64, err error) {
	keys, err := x.relation(t, list)
	if err != nil {
		return 0, err
	}
	join := matching(t, list.hasNull)
	if x.store == nil || x.inserted[t.Name] {
		return try(keys, join, false)
	}
	// Each hint costs the read of a vector, so with more keys than vectors they save nothing.
	if ix := x.store.indexOf(t); ix != nil && int64(list.count) <= ix.rows/duck.VectorSize {
		hinted, err := x.hint(ix, t.Name, keys)
		if err != nil {
			return 0, err
		}
		// The CASE keeps DuckDB from testing every row's key on the way.
		found, err = try(hinted, "t.rowid = k.place AND CASE WHEN "+join+" THEN true END", true)
		if err != nil || found >= list.rows() {
			ix.hits++
			return found, err
		}
		x.store.missed(t.Name)
	}
	began := time.Now()
	more, err := try(keys, join, false)
	x.store.searched(t, list.count, time.Since(began))
	return found + more, err
}

// hint brings an index up to date, and gives a relation of keys a row for each place where one may be.
func (x *tx) hint(ix *index, name, keys string) (string, error) {
	hashes := map[int64]uint64{}
	sql := fmt.Sprintf("%s UNION ALL SELECT %s, -1 - c0 FROM %s", ix.newRowsSQL(name), ix.hashSQL, keys)
	err := eachHash(x.ctx, x.conn, sql, func(hash uint64, number int64) {
		if number < 0 {
			hashes[-1-number] = hash
		} else {
			ix.addRecent(hash, number)
		}
	})
	var numbers, places []string
	for number, hash := range hashes {
		ix.find(hash, func(rowid int64) {
			numbers, places = append(numbers, strconv.FormatInt(number, 10)), append(places, strconv.FormatInt(rowid, 10))
		})
	}
	return fmt.Sprintf("(FROM %s JOIN (SELECT %s AS c0, %s AS place) USING (c0))", keys, unnest(numbers, "BIGINT"), unnest(places, "BIGINT")), err
}

func unnest(values []string, kind string) string {
	return fmt.Sprintf("unnest(%s::%s[])", wire.Quote("["+strings.Join(values, ",")+"]"), kind)
}

func (l keyList) rows() (total int64) {
	for i := range l.count {
		_, rows := l.at(i)
		total += int64(rows)
	}
	return total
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
	if t.Duplicates {
		keys.Columns = append(keys.Columns, table.Column{Number: countColumn, Type: pgtype.Int8OID})
	}
	if plain {
		return list.spelled(keys.Columns)
	}
	if err := x.run("CREATE OR REPLACE TEMP TABLE keys (" + definitions(keys.Columns) + ")"); err != nil {
		return "", err
	}
	return keys.Name, x.Insert(keys, table.Text, make([]replica.Column, len(keys.Columns)), list.fill(t.Duplicates))
}

func (l keyList) fill(counted bool) func(add func(table.Row) error) error {
	return func(add func(table.Row) error) error {
		row := make(table.Row, 1)
		var count []byte
		for i := range l.count {
			key, rows := l.at(i)
			row = append(append(row[:0], strconv.AppendInt(row[0][:0], int64(i), 10)), key...)
			if counted {
				count = strconv.AppendInt(count[:0], int64(rows), 10)
				row = append(row, count)
			}
			if err := add(row); err != nil {
				return err
			}
		}
		return nil
	}
}

func (l keyList) spelled(columns []table.Column) (string, error) {
	values := make([][]string, len(columns))
	err := l.fill(false)(func(row table.Row) error {
		for i, value := range row {
			values[i] = append(values[i], string(value))
		}
		return nil
	})
	items := make([]string, len(columns))
	for i, c := range columns {
		items[i] = unnest(values[i], c.Storage().String()) + " AS " + replica.ColumnName(c.Number)
	}
	return "(SELECT " + strings.Join(items, ", ") + ")", err
}

// hasNull reports that the store may hold NULL for one of a column's values, as it does for NaN in a DECIMAL.
func (l keyList) hasNull(column int) bool {
	for i := range l.count {
		if key, _ := l.at(i); key[column] == nil || string(key[column]) == "NaN" {
			return true
		}
	}
	return false
}

// matching joins the table t to the keys k.
func matching(t table.Table, hasNull func(column int) bool) string {
	var conditions []string
	for i, k := range t.Key {
		c := t.Columns[k]
		form := "t.%[1]s = k.%[1]s"
		switch kind := c.Storage().Kind; {
		case t.Duplicates && slices.Contains([]replica.Kind{replica.Float, replica.Double, replica.Interval}, kind):
			// Equal values of these can print differently: -0 and 0, or a month and 30 days.
			form = "t.%[1]s::VARCHAR IS NOT DISTINCT FROM k.%[1]s::VARCHAR"
		case (t.Duplicates || kind == replica.Decimal) && hasNull(i):
			// This form skips no row group.
			form = "t.%[1]s IS NOT DISTINCT FROM k.%[1]s"
		}
		conditions = append(conditions, fmt.Sprintf(form, replica.ColumnName(c.Number)))
	}
	return strings.Join(conditions, " AND ")
}
