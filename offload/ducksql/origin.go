package ducksql

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

// Origin is a table's column.
type Origin struct {
	Table  *tree.Table
	Column string
}

// Shipment says that PostgreSQL will be sent about each distinct value of a column, or each row's.
type Shipment struct {
	Origin
	EveryRow bool
}

// keepsDistinct reports an operation that has about as many results as its operands have values.
func keepsDistinct(e *tree.Expr) bool {
	switch e.Op {
	case tree.Cast:
		return e.Mods == nil && e.Type.Category != "D" && e.Type.Category != "B" && class(e.Type) != "int"
	case tree.Array:
		return true
	case tree.Call:
		return slices.Contains([]string{"+", "-", "*", "||", "lower", "upper", "md5"}, e.Func.Name) && e.Args[0].Type.Category != "U"
	default:
		return false
	}
}

func firstOrigin(values []value) (o Origin) {
	for _, v := range values {
		o = cmp.Or(o, v.origin)
	}
	return o
}

// forgetOrigins comes after a step that leaves an unknown share of the rows.
func (p *printer) forgetOrigins() {
	for c, v := range p.values {
		if v.origin.Table != nil {
			v.origin = Origin{}
			p.values[c] = v
		}
	}
}

// ships notes where the operands of an ask come from.
func (p *printer) ships(everyRow bool, operands ...value) {
	for _, v := range operands {
		if s := (Shipment{v.origin, everyRow}); s.Table != nil && !slices.Contains(p.plan.Shipments, s) {
			p.plan.Shipments = append(p.plan.Shipments, s)
		}
	}
}

// Statistics are what ANALYZE found in a column. They are zero if it has not run.
type Statistics struct {
	// Distinct counts the values of a column that has few. For another, Share is the part of the rows that differ.
	Distinct, Share, Width float64
}

// statistics are zero for a value without an origin, and where nothing may be asked.
func (p *printer) statistics(o Origin) Statistics {
	if o.Table == nil || p.sealed {
		return Statistics{}
	}
	return eligibility.Must(o.Statistics(p.source))
}

// Statistics asks PostgreSQL. A few partitions stand for their table, which autovacuum does not analyze.
func (o Origin) Statistics(source Source) (s Statistics, err error) {
	const mostLeaves = 8
	r := o.Table.Relation
	names := mapped(o.Table.Leaves[:min(len(o.Table.Leaves), mostLeaves)], func(leaf tree.Leaf) string {
		return wire.Quote(strings.TrimPrefix(leaf.Name, r.Schema+"."))
	})
	batch, err := source.Evaluate(fmt.Sprintf("SELECT pg_catalog.json_build_object('Distinct', GREATEST(pg_catalog.max(n_distinct), 0), "+
		"'Share', pg_catalog.abs(LEAST(pg_catalog.min(n_distinct), 0)), 'Width', pg_catalog.max(avg_width)) FROM pg_catalog.pg_stats "+
		"WHERE schemaname %[1]s %[2]s AND attname %[1]s %[3]s AND tablename %[1]s ANY (ARRAY[%[4]s]::pg_catalog.name[])",
		"OPERATOR(pg_catalog.=)", wire.Quote(r.Schema), wire.Quote(o.Column), list(names)), nil)
	for row := range batch.All() {
		err = json.Unmarshal(row[0], &s)
	}
	return s, err
}
