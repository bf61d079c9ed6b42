package validate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/eligibility"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// tableSettings make the node print nearly every value itself, and the scans yield to other work.
var tableSettings = []string{
	"SET LOCAL TimeZone = 'UTC'", "SET LOCAL DateStyle = 'ISO, MDY'", "SET LOCAL IntervalStyle = 'postgres'",
	"SET LOCAL extra_float_digits = 3", "SET LOCAL statement_timeout = 0", "SET LOCAL search_path = pg_catalog, pg_temp",
	"SET LOCAL accel.importance = 'discretionary'",
}

// columnsSQL lists a table's columns, under the search_path above. No query is accelerated over the types whose text depends on the session.
const columnsSQL = `SELECT a.attnum, a.attname::text,
  has_column_privilege(a.attrelid, a.attnum, 'SELECT') AND NOT EXISTS (
    SELECT FROM pg_type t, pg_type b WHERE t.oid = a.atttypid AND b.oid IN (t.oid, t.typbasetype)
    AND b.oid < 16384 AND b.typname ~ '^_?(money|reg)'),
  coalesce(a.attnum = ANY ((SELECT i.indkey[0:i.indnkeyatts - 1] FROM pg_index i
    WHERE i.indrelid = a.attrelid AND (i.indisprimary OR i.indisreplident) ORDER BY i.indisprimary DESC LIMIT 1)::int2[]), false)
FROM pg_attribute a WHERE a.attrelid = $1::int8::oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

// obstacleSQL says why this role must not compare a table, or is empty. A policy would hide rows, and run its owner's code.
const obstacleSQL = `SELECT coalesce((SELECT CASE
  WHEN row_security_active(c.oid) THEN 'row security would hide rows from this role; validate as one with BYPASSRLS'
  WHEN ` + replica.UnplannableSQL + `
  THEN 'reading it could run, with this role''s rights, another role''s function that an index or a statistics object calls'
  END FROM pg_class c WHERE c.oid = $1::int8::oid), '')`

type column struct {
	Number        int16
	Name          string
	Readable, Key bool
}

// checkTable compares every value of a table. Nothing is left open there, so any difference is a fault.
func (s session) checkTable(ctx context.Context, table replica.TableStatus, node string) (Item, error) {
	name := pgx.Identifier{table.Schema, table.Name}.Sanitize()
	item := Item{Kind: tableItem, Name: table.Schema + "." + table.Name, Pattern: name, Role: s.conn.Config().User, Node: node}
	if table.State != replica.Ready {
		item.Grade, item.Reason = NotAccelerated, strings.TrimSuffix(fmt.Sprintf("%s: %s", table.State, table.Reason), ": ")
		return item, nil
	}
	if err := s.conn.QueryRow(ctx, obstacleSQL, int64(table.OID)).Scan(&item.Reason); err != nil || item.Reason != "" {
		item.Grade = NotAccelerated
		return s.settle(ctx, item, err)
	}
	if s = s.with(tableSettings...); node != "" {
		s.settings = append(s.settings, setting("accel.accelerator", node))
	}
	err := s.atOneCommit(ctx, &item, wire.Request{SQL: "SELECT 1 FROM ONLY " + name}, func(pinned pin) (bool, error) {
		if _, found := pinned.Versions[table.OID]; !found {
			return false, eligibility.Refuse(eligibility.Altered, "another table has taken its name")
		}
		rows, _ := s.conn.Query(ctx, columnsSQL, int64(table.OID))
		all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[column])
		if err != nil {
			return false, err
		}
		var compared []column
		var left []string
		for _, c := range all {
			if c.Readable && slices.Contains(pinned.Columns[table.OID], c.Number) {
				compared = append(compared, c)
			} else {
				left = append(left, c.Name)
			}
		}
		item.Reason = ""
		err = s.compareRows(ctx, &item, name, compared)
		if left != nil && item.Grade == OK {
			item.Reason = "without the columns that this role cannot read from the copy: " + strings.Join(left, ", ")
		}
		return item.Grade == OK, err
	})
	return s.settle(ctx, item, err)
}

func tableDigest(types []uint32) *digest { return newDigest(types, nil) }

func setting(name, value string) wire.Request {
	return wire.Request{SQL: "SELECT pg_catalog.set_config($1, $2, true)", Params: []wire.Param{{Value: []byte(name)}, {Value: []byte(value)}}}
}

func (s session) compareRows(ctx context.Context, item *Item, table string, columns []column) error {
	var list []string
	for _, c := range columns {
		list = append(list, pgx.Identifier{c.Name}.Sanitize())
	}
	if list == nil {
		list, columns = []string{"1"}, []column{{Name: "row"}}
	}
	query, diff := wire.Request{SQL: "SELECT " + strings.Join(list, ", ") + " FROM ONLY " + table}, newDiff(columns)
	a, err := s.both(ctx, query, tableDigest, diff.sum)
	if err != nil {
		return err
	}
	item.Grade, item.Differences, item.Source, item.Accelerator = OK, nil, a.source.side(false), a.copy.side(false)
	if a.sameRows() {
		return nil
	}
	least := diff.narrow()
	if _, err := s.both(ctx, query, tableDigest, diff.collect); err != nil {
		return err
	}
	item.Grade, item.Differences = ProbablyNotOK, diff.differences()
	item.Reason = fmt.Sprintf("differing rows: %d", len(item.Differences))
	if least > len(item.Differences) || len(item.Differences) > mostNamed {
		item.Reason = fmt.Sprintf("differing rows: at least %d", max(least, len(item.Differences)))
	}
	item.Differences = item.Differences[:min(len(item.Differences), mostNamed)]
	return nil
}
