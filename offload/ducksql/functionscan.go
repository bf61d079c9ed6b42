package ducksql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/offload/pgsql"
)

// maxAskedRows bounds the rows that one call of a set-returning function may give through an ask.
const maxAskedRows = 1_000_000

// functionScan prints a set-returning function as the unnesting of a list. With beside, which is a FROM item, it
// gives the cross join of the two.
func (p *printer) functionScan(scan *tree.FunctionScan, beside string) string {
	c := invocation{p, scan.Call, p.exprs(scan.Call.Args)}
	p.plan.CanFail = true
	item, place := p.name("e"), p.name("o")
	rows, cells := c.nativeSet(item)
	var values []value
	checks := ""
	if scan.Definitions != nil {
		rows, values, checks = c.records(scan, item)
	}
	// In a select list, unnest needs no join. But the join lets an ask be about each distinct operand.
	inline := beside != "" && strings.HasPrefix(rows, "unnest(") && !scan.Ordinality.Used && p.correlated == 1
	if rows == "" {
		rows, cells = c.askedSet(scan, item)
	}
	for i, cell := range cells[:min(len(cells), len(scan.Columns))] {
		values = append(values, opaque(cell, scan.Columns[i].Type, scan.Columns[i].Collation))
		values[i].special = c.e.Func.Name != "generate_series" || anySpecial(c.args)
	}
	var items []string
	for i, column := range scan.Columns {
		if column.Used {
			items = append(items, p.export(column, values[i])...)
		}
	}
	if inline {
		return p.derived(p.selectList(append(items, "*")) + " FROM " + p.derived(fmt.Sprintf("SELECT *, %s AS %s FROM %s", rows, item, beside)) + checks)
	}
	if scan.Ordinality.Used {
		items = append(items, p.export(scan.Ordinality, value{sql: place, typ: scan.Ordinality.Type})...)
	}
	sql := p.derived(fmt.Sprintf("%s FROM %s WITH ORDINALITY AS %s(%s, %s)%s", p.selectList(items), rows, p.name("r"), item, place, checks))
	if beside != "" {
		return infix(beside, "CROSS JOIN", sql)
	}
	return sql
}

// records serves jsonb_to_recordset and jsonb_to_record for fields that are read as their text would be cast. checks
// is a WHERE that is always true, and raises the errors of the fields that nothing else reads.
func (c invocation) records(scan *tree.FunctionScan, item string) (rows string, values []value, checks string) {
	objects, native := map[string]string{"jsonb_to_recordset": "%s", "jsonb_to_record": "'[' || %s || ']'"}[c.e.Func.Name]
	if !native || !c.e.Func.Builtin || slices.ContainsFunc(scan.Definitions, func(d tree.Definition) bool {
		return d.Type.Builtin == "" || d.Type.Element != 0 || d.Type.Is("json", "bit", "varbit", "interval") || d.Mods != nil && !d.Type.Is("numeric")
	}) {
		return "", nil, ""
	}
	var unread []string
	for i, d := range scan.Definitions {
		v := textValue(call("jsonb_field_text", item, wire.Quote(d.Name)))
		if d.Type.Is("jsonb") {
			v = value{sql: call("nullif", call("jsonb_field", item, wire.Quote(d.Name)), "'null'")}
		} else if !isString(d.Type) || d.Type.Is("name") {
			v = invocation{c.p, &tree.Expr{Op: tree.Cast, Type: d.Type, Mods: d.Mods, Args: []*tree.Expr{{Type: v.typ}}}, []value{v}}.computed()
			if !scan.Columns[i].Used {
				unread = append(unread, cast(v.sql+" IS NULL", "INTEGER"))
			}
		}
		v.typ, v.collation = d.Type, scan.Columns[i].Collation
		values = append(values, v)
	}
	if unread != nil {
		checks = " WHERE " + strings.Join(unread, " + ") + " >= 0"
	}
	return call("unnest", call("jsonb_objects", fmt.Sprintf(objects, c.args[0].sql))), values, checks
}

func (c invocation) nativeSet(item string) (rows string, cells []string) {
	if !isPositionalBuiltin(c.e) || len(c.args) == 0 {
		return "", nil
	}
	parts := func(function string) string { return call("unnest", call(function, c.args[0].sql)) }
	name, member := call("jsonb_member_name", item), call("jsonb_member_value", item)
	switch c.e.Func.Name {
	case "generate_series":
		if c.stepsEvenly() {
			// PostgreSQL also computes the step after the last, which may be past its calendar.
			from, to, step := c.args[0].sql, c.args[1].sql, c.args[2].sql
			to = infix(call("check_timestamp", infix(to, "+", step)), "-", step)
			return call("generate_series", from, to, step), []string{item}
		}
		if class(c.e.Type) == "int" && len(c.args) == 2 {
			return call("generate_series", mapped(c.args, sqlOf)...), []string{cast(item, string(KindOf(c.e.Type)))}
		}
	case "unnest":
		if len(c.args) == 1 && listed(c.args[0].typ) {
			return parts("pgarray_elements"), []string{cast(item, string(KindOf(c.e.Type)))}
		}
	case "regexp_split_to_table":
		if pieces, ok := c.splitByPattern(); ok && !c.ofFewValues() {
			return call("unnest", pieces), []string{item}
		}
	case "string_to_table":
		if array, ok := splitToArray(c); ok && len(c.args) == 2 && !c.ofFewValues() {
			return call("unnest", call("pgarray_elements", array.sql)), []string{item}
		}
	case "jsonb_array_elements":
		return parts("jsonb_elements"), []string{item}
	case "jsonb_array_elements_text":
		return parts("jsonb_elements"), []string{call("jsonb_text", item)}
	case "jsonb_object_keys", "jsonb_each":
		return parts("jsonb_members"), []string{name, member}
	case "jsonb_each_text":
		return parts("jsonb_members"), []string{name, call("jsonb_text", member)}
	}
	return "", nil
}

// stepsEvenly reports a series of times that goes forward by steps of one length.
func (c invocation) stepsEvenly() bool {
	if !c.e.Type.Is("timestamp", "timestamptz") || len(c.args) != 3 || anySpecial(c.args[:2]) {
		return false
	}
	step := c.args[2].known
	if step == nil || step.null || step.months != 0 || step.days < 0 || step.integer < 0 || step.days == 0 && step.integer == 0 {
		return false
	}
	return step.days == 0 || c.e.Type.Is("timestamp") || IsUTC(c.p.sessionZone().name)
}

// askedSet has PostgreSQL return the rows of each call as a JSON array of arrays of text.
func (c invocation) askedSet(scan *tree.FunctionScan, item string) (rows string, cells []string) {
	// Constants tell nothing of hidden rows.
	defer c.p.enter()()
	c.p.sealed = c.p.sealed && slices.ContainsFunc(c.args, func(v value) bool { return v.known == nil })
	var names, texts []string
	defined := ""
	if scan.Definitions != nil {
		defined = " AS d(" + list(mapped(scan.Definitions, func(d tree.Definition) string {
			return pgx.Identifier{d.Name}.Sanitize() + " " + d.Type.SQL + pgsql.Modifiers(d.Mods)
		})) + ")"
	}
	for i, column := range scan.Columns {
		c.p.checkTravelsAsText(column.Type)
		name, cell := fmt.Sprintf("f%d", i), fmt.Sprintf("%s[%d]", item, i+1)
		text, read := forDuckDB(name, cell, column.Type)
		names, texts, cells = append(names, name), append(texts, text), append(cells, read)
	}
	render := func(operands []string) string {
		// One row too many makes the JSON malformed, and so the source answers.
		return fmt.Sprintf("(SELECT CASE WHEN pg_catalog.count(*) OPERATOR(pg_catalog.>) %[1]d THEN 'too many rows' "+
			"ELSE pg_catalog.json_agg(ARRAY[%[2]s])::pg_catalog.text END FROM (SELECT * FROM %[3]s LIMIT %[4]d) AS f(%[5]s))",
			maxAskedRows, list(texts), pgsql.Apply(c.e, operands)+defined, maxAskedRows+1, list(names))
	}
	return unnestRows(c.p.ask(tree.TextType, nil, render, c.args...).sql), cells
}

// forDuckDB returns how PostgreSQL writes a value as text, and how DuckDB reads that text.
func forDuckDB(name, cell string, t *tree.Type) (text, read string) {
	kind := KindOf(t)
	read = cast(cell, string(kind))
	switch kind {
	case replica.Interval:
		part := func(unit string) string { return fmt.Sprintf("pg_catalog.extract('%s', %s)", unit, name) }
		text = fmt.Sprintf("pg_catalog.format('%%s years %%s months %%s days %%s hours %%s minutes %%s microseconds', %s)",
			list(mapped([]string{"year", "month", "day", "hour", "minute", "microsecond"}, part)))
	case replica.Date, replica.Timestamp:
		if t.Is("timestamptz") {
			name = "pg_catalog.timezone('UTC', " + name + ")"
		}
		// DuckDB would take the BC at the end for a time zone.
		text = fmt.Sprintf(`pg_catalog.regexp_replace(pg_catalog.btrim(pg_catalog.to_json(%s)::pg_catalog.text, '"'), '^([^T]+)T?(.*) BC$', '\1 (BC) \2')`, name)
	default:
		text = "pg_catalog.format('%s', " + name + ")"
	}
	return fmt.Sprintf("CASE WHEN pg_catalog.int4eq(pg_catalog.num_nulls(%s), 0) THEN %s END", name, text), read
}
