package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// Backfill has DuckDB spell the value, since it takes only a literal as a default without updating every row.
func (x *tx) Backfill(t table.Table, c table.Column, value []byte, bounds *replica.Column) error {
	add := fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s", t.Name, definition(c))
	if value == nil {
		return x.run(add)
	}
	sample, widened := table.Table{Name: "backfill", Columns: []table.Column{c}}, []replica.Column{*bounds}
	if err := x.run("CREATE OR REPLACE TEMP TABLE backfill (" + definition(c) + ")"); err != nil {
		return err
	}
	if err := x.Insert(sample, table.Text, widened, table.Each([]table.Row{{value}})); err != nil {
		return err
	}
	if *bounds = widened[0]; bounds.Unfit {
		return table.ErrNoDefault
	}
	spelled, err := x.conn.Strings(x.ctx, fmt.Sprintf(`SELECT spelled FROM (
		SELECT %[1]s AS original, original::VARCHAR AS spelled, TRY_CAST(spelled AS %[2]s) AS parsed FROM backfill)
		WHERE parsed = original AND parsed::VARCHAR = spelled`, replica.ColumnName(c.Number), c.Storage()))
	if err != nil {
		return err
	} else if len(spelled) == 0 {
		return table.ErrNoDefault
	}
	return x.run(add + " DEFAULT " + wire.Quote(spelled[0][0]))
}

func (x *tx) Derive(from table.Table, name string, renamings []table.Renaming) error {
	list := make([]string, len(from.Columns))
	for i, c := range from.Columns {
		list[i] = replica.ColumnName(c.Number)
		at := slices.IndexFunc(renamings, func(r table.Renaming) bool { return r.Column == c.Number })
		if at < 0 {
			continue
		}
		r := renamings[at]
		if r.Array {
			list[i] = fmt.Sprintf("array_to_string(list_transform(regexp_extract_all(%s, %s), lambda item: %s), '') AS %[1]s",
				list[i], wire.Quote(table.ArrayItem), renamed("item", r.Labels))
		} else {
			list[i] = renamed(list[i], r.Labels) + " AS " + list[i]
		}
	}
	return x.run(fmt.Sprintf("CREATE TABLE %s AS SELECT %s FROM %s", name, strings.Join(list, ", "), from.Name))
}

func renamed(value string, labels map[string]string) string {
	sql := "CASE " + value
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		sql += " WHEN " + wire.Quote(label) + " THEN " + wire.Quote(labels[label])
	}
	return sql + " ELSE " + value + " END"
}
