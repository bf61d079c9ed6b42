package summary

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/internal/replica"
)

// part is a summary of one leaf table: a table of groups, and a view that adds the log to them.
type part struct {
	name   string
	log    *log
	recipe replica.Recipe
	// groups is the size of the table when it last had one row for each group, and stored is its size now.
	groups, stored int64
}

// measure is a column that is added up.
type measure struct {
	name, kind string
	// aggregate computes it over rows of the table, and signed over one row of the log.
	aggregate, signed string
}

func (p *part) view() string { return p.name + "_now" }

func (p *part) keys() (names, items []string) {
	for _, sql := range p.recipe.Keys {
		name := replica.Term(replica.AsKey, sql)
		names, items = append(names, name), append(items, sql+" AS "+name)
	}
	return names, items
}

func (p *part) measures() []measure {
	by := replica.ColumnName(sign.Number)
	list := []measure{{name: replica.GroupRows, kind: "BIGINT", aggregate: "count(*)", signed: by}}
	for _, sql := range p.recipe.Counts {
		list = append(list, measure{name: replica.Term(replica.AsCount, sql), kind: "BIGINT", aggregate: "count(" + sql + ")",
			signed: fmt.Sprintf("CASE WHEN %s IS NULL THEN 0 ELSE %s END", sql, by)})
	}
	for _, s := range p.recipe.Sums {
		kind := replica.Storage{Kind: replica.Decimal, Precision: replica.MaxPrecision, Scale: s.Scale}.String()
		list = append(list, measure{name: replica.Term(replica.AsSum, s.SQL), kind: kind, aggregate: "sum(" + s.SQL + ")",
			signed: fmt.Sprintf("CAST(%s AS %s) * %s", s.SQL, kind, by)})
	}
	return list
}

// selecting prints a select list: the keys, then a value for each measure.
func (p *part) selecting(keys []string, value func(measure) string) string {
	items := slices.Clone(keys)
	for _, m := range p.measures() {
		items = append(items, fmt.Sprintf("CAST(%s AS %s) AS %s", value(m), m.kind, m.name))
	}
	return "SELECT " + strings.Join(items, ", ")
}

func (p *part) from(table string) string {
	return " FROM " + table + " WHERE " + strings.Join(append([]string{"true"}, p.recipe.Filters...), " AND ")
}

// logged has a row for each row of the log.
func (p *part) logged() string {
	_, items := p.keys()
	return p.selecting(items, func(m measure) string { return m.signed }) + p.from(p.log.table.Name)
}

func (p *part) estimateSQL() string {
	return "SELECT approx_count_distinct(hash(" + strings.Join(append([]string{"0"}, p.recipe.Keys...), ", ") + "))" + p.from(p.log.of)
}

func (p *part) buildSQL() string {
	_, items := p.keys()
	return fmt.Sprintf("CREATE TABLE %s AS %s%s GROUP BY ALL; CREATE VIEW %s AS %s", p.name,
		p.selecting(items, func(m measure) string { return m.aggregate }), p.from(p.log.of),
		p.view(), "FROM "+p.name+" UNION ALL "+p.logged())
}

// foldSQL appends the log's net effect on each group.
func (p *part) foldSQL() string {
	names, _ := p.keys()
	return fmt.Sprintf("INSERT INTO %s %s FROM (%s) AS r GROUP BY ALL", p.name,
		p.selecting(names, func(m measure) string { return "sum(r." + m.name + ")" }), p.logged())
}

// compactSQL is only right just after a fold, when the table alone is the whole summary.
func (p *part) compactSQL() string {
	var sums []string
	for _, s := range p.recipe.Sums {
		sums = append(sums, s.SQL)
	}
	return fmt.Sprintf("CREATE OR REPLACE TABLE %s AS %s", p.name, replica.Regroup(p.recipe.Keys, p.recipe.Counts, sums, p.name))
}

func (p *part) dropSQL() string {
	return fmt.Sprintf("DROP VIEW IF EXISTS %s; DROP TABLE IF EXISTS %s", p.view(), p.name)
}

func (p *part) offer(name string) replica.Summary {
	s := replica.Summary{Name: name, Relation: p.view(), Groups: p.groups}
	s.Columns, _ = p.keys()
	for _, m := range p.measures() {
		s.Columns = append(s.Columns, m.name)
	}
	for _, sql := range p.recipe.Filters {
		s.Filters = append(s.Filters, replica.Term(replica.AsFilter, sql))
	}
	return s
}
