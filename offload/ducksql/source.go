package ducksql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// from prints a source as a FROM item, and records the value of each of its columns.
func (p *printer) from(s tree.Source) string {
	switch s := s.(type) {
	case *tree.Select:
		return p.nested(s)
	case *tree.Table:
		return p.table(s)
	case *tree.Summary:
		return p.summary(s)
	case *tree.Fragment:
		return p.fragment(s)
	case *tree.Join:
		return p.join(s)
	case *tree.SetOp:
		return p.derived(p.setOperation(s))
	case *tree.Values:
		return p.valuesList(s)
	case *tree.FunctionScan:
		return p.functionScan(s, "")
	case *tree.CTERef:
		var items []string
		for _, c := range used(s.Columns) {
			items = append(items, p.export(c, p.values[c.Inputs[0]])...)
		}
		return p.derived(fmt.Sprintf("%s FROM w%d", p.selectList(items), s.CTE.ID))
	}
	return p.derived(p.selectList(nil))
}

func (p *printer) join(j *tree.Join) string {
	left := p.member(j.Left)
	cross := j.On == nil && j.Kind == "INNER"
	if scan, ok := j.Right.(*tree.FunctionScan); ok && cross && j.Lateral {
		return p.lateral(func() string { return p.functionScan(scan, left) })
	}
	var right string
	if j.Lateral {
		right = p.lateral(func() string { return p.from(j.Right) })
	} else {
		right = p.member(j.Right)
	}
	if cross {
		return infix(left, "CROSS JOIN", right)
	}
	on := "true"
	if j.On != nil {
		on = p.expr(j.On).sql
	}
	if j.Lateral && j.Kind != "INNER" && strings.Contains(on, subqueryMark) {
		eligibility.Unsupportedf("a subquery in the ON of a lateral outer join")
	}
	return infix(left, j.Kind+" JOIN", right+" ON "+on)
}

// lateral prints what may read the rows to its left.
func (p *printer) lateral(print func() string) string {
	leave := p.enter()
	p.correlated++
	sql := print()
	leave()
	for c, v := range p.values {
		v.depth = min(v.depth, p.correlated)
		p.values[c] = v
	}
	return sql
}

func (p *printer) table(t *tree.Table) string {
	if t.SourceRows != "" {
		return p.smallTable(t, t.SourceRows)
	}
	if t.Hidden != nil {
		return p.scanWithHidden(t)
	}
	scans := p.scans(t, nil)
	if p.pinned.Cluster {
		eligibility.Unsupportedf("this use of %s, which lies in the cluster", t.Relation.Name)
	}
	return p.derived(strings.Join(mapped(scans, func(s scan) string { return s.print(p, nil) }), " UNION ALL "))
}

// TableRows counts the rows that a snapshot has in all of a table's leaves.
func TableRows(pinned replica.Pinned, t *tree.Table) (rows int64) {
	for _, leaf := range t.Leaves {
		rows += pinned.Tables[leaf.OID].Rows
	}
	return rows
}

// scan is the reading of one leaf.
type scan struct {
	items []string
	table string
}

func (s scan) print(p *printer, more []string) string {
	return p.selectList(slices.Concat(s.items, more)) + " FROM " + s.table
}

// scans reads each of a table's leaves, with NULL for the spared columns.
func (p *printer) scans(t *tree.Table, spared []*tree.Column) []scan {
	scans := mapped(t.Leaves, func(leaf tree.Leaf) scan { return scan{table: p.pinned.Tables[leaf.OID].Name} })
	for i, c := range t.Columns {
		if !c.Used {
			continue
		}
		name := t.Relation.Attributes[i].Name
		if name == tree.TableOID {
			for n, leaf := range t.Leaves {
				scans[n].items = append(scans[n].items, p.export(c, value{sql: fmt.Sprintf("'%d'", leaf.OID), typ: c.Type})...)
			}
			continue
		}
		v := p.stored(t, i)
		for n, leaf := range t.Leaves {
			if v.sql = replica.ColumnName(leaf.Numbers[name]); slices.Contains(spared, c) {
				v.sql = "NULL"
			}
			read := v
			if c.Type.Is("numeric") && v.fits() {
				read = v.asDecimal()
			} else if c.Type.Is("money") && !p.moneyAsStored() {
				read = p.money(cents(v))
			}
			scans[n].items = append(scans[n].items, p.export(c, read)...)
		}
	}
	return scans
}

// stored describes a table's column as the snapshot holds it.
func (p *printer) stored(t *tree.Table, i int) value {
	c, name := t.Columns[i], t.Relation.Attributes[i].Name
	if c.Type.Is("_money") && !p.moneyAsStored() || strings.HasPrefix(strings.TrimPrefix(c.Type.Builtin, "_"), "reg") {
		eligibility.Unsupportedf("column %s, whose text depends on the session", name)
	}
	v := value{typ: c.Type, collation: c.Collation, origin: Origin{t, name}}
	for _, leaf := range t.Leaves {
		held, copied := p.pinned.Tables[leaf.OID].Columns[leaf.Numbers[name]]
		switch {
		case !copied:
			eligibility.Abandon(eligibility.Refuse(eligibility.NotAccelerated, "column %s of %s is not copied", name, leaf.Name))
		case held.Unfit && hidesUsed(t):
			eligibility.Abandon(&eligibility.Refusal{Reason: eligibility.Unsupported})
		case held.Unfit:
			eligibility.Unsupportedf("column %s of %s has a value that DuckDB cannot hold", name, leaf.Name)
		}
		v.special, v.digits, v.scale = v.special || held.Special, max(v.digits, held.Digits, 1), max(v.scale, held.Scale)
	}
	switch storage := replica.StorageOf(c.Type.OID, t.Mods[i]); {
	case storage.Kind == replica.Decimal:
		v.digits, v.scale = min(v.digits, storage.Precision-storage.Scale), storage.Scale
	case c.Type.Is("numeric") && v.special:
		v.number = anyNumber
	case c.Type.Is("numeric"):
		v.spelled = true
	case class(c.Type) == "int":
		v.scale = 0
	default:
		v.number = number{}
		if c.Type.Is("bpchar") && t.Mods[i] >= 0 {
			v.pad = int(t.Mods[i]) - 4
		}
	}
	return v
}

// combine brings each column's cells to one form, and returns the select items of each row.
func (p *printer) combine(columns []*tree.Column, rows int, cell func(column, row int) value) [][]string {
	items := make([][]string, rows)
	for i, c := range columns {
		if !c.Used {
			continue
		}
		cells := make([]value, rows)
		for row := range cells {
			cells[row] = cell(i, row)
		}
		cells, form := align(cells)
		for row, v := range cells {
			form.sql, form.scaleSQL = v.sql, v.scaleSQL
			items[row] = append(items[row], p.export(c, form)...)
		}
	}
	return items
}

func (p *printer) setOperation(op *tree.SetOp) string {
	froms := mapped(op.Arms, func(arm *tree.Select) string { return p.from(arm.From) })
	plain := op.Kind == "UNION" && op.All
	items := p.combine(op.Columns, len(op.Arms), func(column, arm int) value {
		return p.expr(op.Columns[column].Inputs[arm].Def)
	})
	for _, c := range used(op.Columns) {
		if !plain {
			requireOneSpelling(p.values[c], op.Kind)
		}
	}
	arms := make([]string, len(froms))
	for i, from := range froms {
		arms[i] = p.selectList(items[i]) + " FROM " + from
	}
	return strings.Join(arms, setKeyword(op))
}

func setKeyword(op *tree.SetOp) string {
	if op.All {
		return " " + op.Kind + " ALL "
	}
	return " " + op.Kind + " "
}

// oneSpelling reports a column whose equal values are also the same for DuckDB.
func oneSpelling(v value) bool {
	key, ok := equalityKey(v)
	return ok && key == v.sql && v.scaleSQL == ""
}

func requireOneSpelling(v value, operation string) {
	if !oneSpelling(v) {
		eligibility.Unsupportedf("%s over these values of %s", operation, v.typ.SQL)
	}
}

func (p *printer) valuesList(v *tree.Values) string {
	var columns [][]value
	for i, c := range v.Columns {
		if c.Used {
			columns = append(columns, mapped(v.Rows, func(row []*tree.Expr) value { return p.expr(row[i]) }))
		}
	}
	if from, values, long := p.packed(columns...); long {
		var items []string
		for i, c := range used(v.Columns) {
			values[i].collation = c.Collation
			items = append(items, p.export(c, values[i])...)
		}
		return p.derived(p.selectList(items) + " FROM " + from)
	}
	items := p.combine(used(v.Columns), len(v.Rows), func(column, row int) value { return columns[column][row] })
	if len(items[0]) == 0 {
		return p.derived(fmt.Sprintf("%s FROM range(%d)", p.selectList(nil), len(v.Rows)))
	}
	// Each item ends in its name, which a VALUES list gives once.
	var names []string
	rows := mapped(items, func(row []string) string {
		names = nil
		return "(" + list(mapped(row, func(item string) string {
			at := strings.LastIndex(item, " AS ")
			names = append(names, item[at+len(" AS "):])
			return item[:at]
		})) + ")"
	})
	return p.derived("VALUES "+list(rows)) + "(" + list(names) + ")"
}

func (p *printer) with(ctes []*tree.CTE) (definitions []string, recursive bool) {
	for _, cte := range ctes {
		if cte.Uses == 0 {
			continue
		}
		var body string
		if op, ok := cte.Body.(*tree.SetOp); ok && cte.Recursive {
			body, recursive = p.recursion(op), true
		} else {
			from := p.from(cte.Body)
			var items []string
			for i, c := range cte.Columns {
				if c.Used && slices.Index(cte.Columns, c) == i {
					items = append(items, p.export(c, p.values[c])...)
				}
			}
			body = p.selectList(items) + " FROM " + from
		}
		definitions = append(definitions, fmt.Sprintf("w%d AS (%s)", cte.ID, body))
	}
	return definitions, recursive
}

// recursion holds each column in its plain form, since the second arm reads it before it is printed.
func (p *printer) recursion(op *tree.SetOp) string {
	for _, c := range used(op.Columns) {
		if p.export(c, opaque("", c.Type, c.Collation)); !op.All {
			requireOneSpelling(p.values[c], "a recursive UNION")
		}
	}
	arms := make([]string, len(op.Arms))
	for i, arm := range op.Arms {
		from := p.from(arm.From)
		var items []string
		for _, c := range used(op.Columns) {
			items = append(items, p.export(c, opaque(p.expr(c.Inputs[i].Def).plain(), c.Type, c.Collation))...)
		}
		arms[i] = p.selectList(items) + " FROM " + from
	}
	return strings.Join(arms, setKeyword(op))
}
