package summary

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/internal/replica"
)

// part is a summary of one leaf table, or of its join to a second: a table of groups, and a view that adds the logs
// to them.
type part struct {
	name string
	// joined is the second table's log, or nil.
	log, joined *log
	recipe      replica.Recipe
	// groups is the size of the table when it last had one row for each group, and stored is its size now.
	groups, stored int64
}

// measure is a column that is aggregated.
type measure struct {
	name string
	// aggregate computes it over rows of the table, and signed over one row that has a sign.
	aggregate, signed string
}

var signColumn = replica.ColumnName(sign.Number)

func (p *part) view() string { return p.name + "_now" }

func (p *part) rowsView() string { return p.name + "_rows" }

func (p *part) logs() []*log {
	if p.joined == nil {
		return []*log{p.log}
	}
	return []*log{p.log, p.joined}
}

func (p *part) reads(l *log) bool { return p.log == l || p.joined == l }

func (p *part) measures() []measure {
	typed := func(name, kind, aggregate, signed string) measure {
		return measure{name, "CAST(" + aggregate + " AS " + kind + ")", "CAST(" + signed + " AS " + kind + ")"}
	}
	list := []measure{typed(replica.GroupRows, "BIGINT", "count(*)", signColumn)}
	for _, sql := range p.recipe.Counts {
		list = append(list, typed(replica.Term(replica.AsCount, sql), "BIGINT", "count("+sql+")",
			fmt.Sprintf("CASE WHEN %s IS NULL THEN 0 ELSE %s END", sql, signColumn)))
	}
	for _, sql := range p.recipe.Sums {
		kind := replica.Storage{Kind: replica.Decimal, Precision: replica.MaxPrecision, Scale: p.recipe.Scales[sql]}.String()
		list = append(list, typed(replica.Term(replica.AsSum, sql), kind, "sum("+sql+")", fmt.Sprintf("CAST(%s AS %s) * %s", sql, kind, signColumn)))
	}
	extremes := func(function string, role replica.Role, of []string) {
		for _, sql := range of {
			// To count the rows that have the value would take a second scan.
			name := replica.Term(role, sql)
			list = append(list, measure{name, function + "(" + sql + ")", sql}, typed(name+replica.Occurrences, "BIGINT", "1", signColumn))
		}
	}
	extremes("min", replica.AsLeast, p.recipe.Least)
	extremes("max", replica.AsGreatest, p.recipe.Greatest)
	return list
}

// selecting prints a select list: the keys, then a value for each measure.
func (p *part) selecting(value func(measure) string) string {
	var items []string
	for _, sql := range p.recipe.Keys {
		items = append(items, sql+" AS "+replica.Term(replica.AsKey, sql))
	}
	for _, m := range p.measures() {
		items = append(items, value(m)+" AS "+m.name)
	}
	return "SELECT " + strings.Join(items, ", ")
}

func (p *part) eachRow() string { return p.selecting(func(m measure) string { return m.signed }) }

// from filters the rows of some queries.
func (p *part) from(rows ...string) string {
	return " FROM (" + strings.Join(rows, " UNION ALL ") + ") WHERE " + strings.Join(append([]string{"true"}, p.recipe.Filters...), " AND ")
}

// rows selects a sign, and the columns that are read of the table a, and of the table b if there are two.
func (p *part) rows(sign, a, b string) string {
	items, from := []string{sign + " AS " + signColumn}, a+" a"
	for _, number := range p.recipe.Reads {
		items = append(items, "a."+replica.ColumnName(number))
	}
	if p.joined != nil {
		for _, number := range p.recipe.Join.Reads {
			items = append(items, "b."+replica.ColumnName(number)+" AS "+replica.ColumnName(number+replica.JoinedColumns))
		}
		from += ", " + b + " b"
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + from
}

func (p *part) present() string {
	if p.joined == nil {
		return p.from(p.rows("1", p.log.of, ""))
	}
	return p.from(p.rows("1", p.log.of, p.joined.of))
}

// changes has a row for each that some of the logs add or take away. The stored groups are those of the tables as they
// were before their logs, so one log is joined to the other table less that one's log.
func (p *part) changes(logs ...*log) string {
	if p.joined == nil {
		return p.eachRow() + p.from(p.rows("a."+signColumn, p.log.table.Name, ""))
	}
	rows := []string{p.rows("-a."+signColumn+" * b."+signColumn, p.log.table.Name, p.joined.table.Name)}
	if slices.Contains(logs, p.log) {
		rows = append(rows, p.rows("a."+signColumn, p.log.table.Name, p.joined.of))
	}
	if slices.Contains(logs, p.joined) {
		rows = append(rows, p.rows("b."+signColumn, p.log.of, p.joined.table.Name))
	}
	return p.eachRow() + p.from(rows...)
}

func (p *part) estimateSQL() string {
	return "SELECT approx_count_distinct(hash(" + strings.Join(append([]string{"0"}, p.recipe.Keys...), ", ") + "))" + p.present()
}

func (p *part) buildSQL() string {
	return fmt.Sprintf("CREATE TABLE %s AS %s%s GROUP BY ALL; CREATE VIEW %s AS FROM %[1]s UNION ALL BY NAME %[5]s; CREATE VIEW %s AS %s, *%[3]s",
		p.name, p.selecting(func(m measure) string { return m.aggregate }), p.present(), p.view(), p.changes(p.logs()...), p.rowsView(), p.eachRow())
}

// foldSQL appends a log's net effect on each group.
func (p *part) foldSQL(l *log) string {
	return fmt.Sprintf("INSERT INTO %s BY NAME %s", p.name, p.recipe.Net("("+p.changes(l)+")"))
}

func (p *part) compactSQL() string {
	return fmt.Sprintf("CREATE OR REPLACE TABLE %s AS %s", p.name, p.recipe.Regroup(p.name))
}

// lostSQL counts the groups whose least or greatest value is no longer known.
func (p *part) lostSQL() string {
	lost := []string{"false"}
	for role, list := range map[replica.Role][]string{replica.AsLeast: p.recipe.Least, replica.AsGreatest: p.recipe.Greatest} {
		for _, sql := range list {
			lost = append(lost, fmt.Sprintf("%s IS NOT NULL AND %[1]s%s <= 0", replica.Term(role, sql), replica.Occurrences))
		}
	}
	return fmt.Sprintf("SELECT count(*) FROM (%s) WHERE %s", p.recipe.Regroup(p.view()), strings.Join(lost, " OR "))
}

func (p *part) dropSQL() string {
	return fmt.Sprintf("DROP VIEW IF EXISTS %s; DROP VIEW IF EXISTS %s; DROP TABLE IF EXISTS %s", p.view(), p.rowsView(), p.name)
}

func (p *part) offer(name string) replica.Summary {
	s := replica.Summary{Name: name, Relation: p.view(), Rows: p.rowsView(), Groups: p.groups}
	if p.joined != nil {
		s.Joined = p.joined.oid
	}
	for _, sql := range p.recipe.Keys {
		s.Columns = append(s.Columns, replica.Term(replica.AsKey, sql))
	}
	for _, m := range p.measures() {
		s.Columns = append(s.Columns, m.name)
	}
	for _, sql := range p.recipe.Filters {
		s.Filters = append(s.Filters, replica.Term(replica.AsFilter, sql))
	}
	return s
}
