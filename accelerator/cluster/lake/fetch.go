package lake

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// mostKeyBytes keeps a query well under Trino's limit on its text.
const mostKeyBytes = 256 << 10

// fetch has Trino read the stored rows with some keys, into the table that the overlay takes for the stored one.
// It may bring others too.
func (x *tx) fetch(c *change, keys []table.Row) error {
	conditions, err := x.conditions(c.definition, keys)
	if err == nil {
		err = x.seal(c)
	}
	if err != nil {
		return err
	}
	s, conn := x.store, x.overlay.Conn()
	s.mu.Lock()
	v := s.newVersion(c.definition, c.over(c.base))
	s.mu.Unlock()
	defer (&View{s, map[string]*version{c.Name: v}}).Close()
	if err := s.publish(x.ctx, v); err != nil {
		return err
	}
	shipped, err := conn.NewTextTable(x.ctx, "shipped", len(c.Columns))
	if err != nil {
		return err
	}
	defer shipped.Close()
	items := join(c.Columns, ", ", func(c table.Column) string { return c.Storage().Ship(replica.ColumnName(c.Number)) })
	for _, condition := range conditions {
		if err := s.Trino.Query(x.ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %s", items, s.relation(v), condition), replica.Critical, shipped.Add); err != nil {
			return unreachable(err)
		}
	}
	if err := shipped.Flush(); err != nil {
		return err
	}
	var values []string
	for i, column := range c.Columns {
		values = append(values, column.Storage().FromShipped(replica.ShippedColumn(i))+" AS "+replica.ColumnName(column.Number))
	}
	_, err = conn.Exec(x.ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE %s AS SELECT %s FROM shipped", c.Name, strings.Join(values, ", ")))
	return err
}

// conditions select the keys' rows between them. No two select the same row of a table that has duplicates.
func (x *tx) conditions(d definition, keys []table.Row) (conditions []string, _ error) {
	sought := table.Table{Name: "sought", Columns: d.keys()}
	if err := x.overlay.Stage(sought, keys, make([]replica.Column, len(sought.Columns))); err != nil {
		return nil, err
	}
	columns := d.identity()
	// The distribution key lets Trino pass over the other buckets.
	if at := slices.IndexFunc(sought.Columns, func(c table.Column) bool { return c.Number == d.Distribution }); at >= 0 && d.digested() {
		columns = append(columns, columnOf(sought.Columns[at]))
	}
	rows, err := x.overlay.Conn().Strings(x.ctx, "SELECT DISTINCT "+join(columns, ", ", column.literal)+" FROM sought ORDER BY 1")
	for len(rows) > 0 {
		count := 0
		for size := 0; count < len(rows) && size < mostKeyBytes; count++ {
			size += len(strings.Join(rows[count], ", "))
		}
		var tests []string
		for i, c := range columns {
			tests = append(tests, among(c.Name, rows[:count], i))
		}
		conditions, rows = append(conditions, strings.Join(tests, " AND ")), rows[count:]
	}
	return conditions, err
}

// among tests a column against the literals at one place of some rows, where "" is NULL.
func among(name string, rows [][]string, place int) string {
	var literals []string
	test := "false"
	for _, row := range rows {
		if row[place] == "" {
			test = name + " IS NULL"
		} else {
			literals = append(literals, row[place])
		}
	}
	if literals == nil {
		return test
	}
	return fmt.Sprintf("(%s IN (%s) OR %s)", name, strings.Join(slices.Compact(literals), ", "), test)
}
