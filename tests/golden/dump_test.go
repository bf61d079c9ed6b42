package golden

import (
	"cmp"
	"fmt"
	"strings"

	"accelproxy/eligibility/tree"
)

// dumper writes a tree with one line for each source and each of its parts. Unused columns are left out.
type dumper struct {
	text  strings.Builder
	depth int
	// subqueries are those of the line being made, and follow it.
	subqueries []*tree.Select
}

func dump(query *tree.Query) string {
	var d dumper
	d.source(query.Root)
	return d.text.String()
}

func (d *dumper) line(format string, args ...any) {
	fmt.Fprintf(&d.text, "%s%s\n", strings.Repeat("  ", d.depth), strings.TrimSpace(fmt.Sprintf(format, args...)))
	subqueries := d.subqueries
	d.subqueries = nil
	for _, s := range subqueries {
		d.depth++
		d.source(s)
		d.depth--
	}
}

func (d *dumper) part(label string, e *tree.Expr) {
	if e != nil {
		d.line("%s %s", label, d.expr(e))
	}
}

func (d *dumper) source(s tree.Source) {
	open := func(format string, args ...any) {
		d.line(format, args...)
		d.depth++
	}
	defer func(depth int) { d.depth = depth }(d.depth)
	switch s := s.(type) {
	case nil:
	case *tree.Select:
		open("select%s", traits(s))
		d.block(s)
	case *tree.Table:
		var read []string
		for i, c := range s.Columns {
			if c.Used {
				read = append(read, column(c)+"="+s.Relation.Attributes[i].Name)
			}
		}
		d.line("table %s (%d leaves) %s", s.Relation.Name, len(s.Leaves), strings.Join(read, " "))
	case *tree.Join:
		open("join %s%s", s.Kind, word(s.Lateral, " lateral"))
		d.part("on", s.On)
		d.source(s.Left)
		d.source(s.Right)
	case *tree.SetOp:
		open("%s%s %s", s.Kind, word(s.All, " ALL"), columns(s.Columns))
		for _, arm := range s.Arms {
			d.source(arm)
		}
	case *tree.Values:
		open("values %s", columns(s.Columns))
		for _, row := range s.Rows {
			d.line("%s", d.exprs(row))
		}
	case *tree.FunctionScan:
		d.part("function "+columns(append([]*tree.Column{s.Ordinality}, s.Columns...)), s.Call)
	case *tree.CTERef:
		d.line("read w%d %s", s.CTE.ID, columns(s.Columns))
	default:
		d.line("%T", s)
	}
}

func traits(s *tree.Select) (text string) {
	text = word(s.Sealed, " sealed") + word(s.Barrier, " barrier")
	if s.Group != nil {
		text += " group (" + columns(s.Group.Keys) + ")" + word(s.Group.Sets != nil, fmt.Sprint(" sets ", s.Group.Sets))
	}
	return text + word(s.Pass, " *")
}

func (d *dumper) block(s *tree.Select) {
	var renames []string
	for _, c := range s.Out {
		if c.Used && c.Def.Op == tree.Ref {
			renames = append(renames, fmt.Sprintf("#%d=%s", c.ID, d.expr(c.Def)))
		} else if c.Used {
			d.part(column(c)+" =", c.Def)
		}
	}
	if renames != nil {
		d.line("%s", strings.Join(renames, " "))
	}
	d.part("where", s.Where)
	if s.Order != nil {
		d.line("order %s", d.order(s.Order))
	}
	d.part("limit", s.Limit)
	d.part("offset", s.Offset)
	for _, cte := range s.With {
		d.line("with%s w%d", word(cte.Recursive, " recursive"), cte.ID)
		d.depth++
		d.source(cte.Body)
		d.depth--
	}
	d.source(s.From)
}

func word(present bool, text string) string {
	if present {
		return text
	}
	return ""
}

func typeName(t *tree.Type, collation *tree.Collation) string {
	name := cmp.Or(t.Builtin, t.SQL)
	if collation != nil && collation.OID != tree.DefaultCollation {
		name += "/" + strings.TrimPrefix(collation.SQL, "pg_catalog.")
	}
	return name
}

func column(c *tree.Column) string { return fmt.Sprintf("#%d:%s", c.ID, typeName(c.Type, c.Collation)) }

func columns(list []*tree.Column) string {
	var texts []string
	for _, c := range list {
		if c.Used {
			texts = append(texts, column(c))
		}
	}
	return strings.Join(texts, " ")
}

var opNames = map[tree.Op]string{
	tree.Null: "null", tree.Cast: "cast", tree.And: "and", tree.Or: "or", tree.Not: "not", tree.Test: "is", tree.Distinct: "distinct",
	tree.In: "in", tree.Any: "any", tree.Case: "case", tree.Coalesce: "coalesce", tree.Array: "array", tree.Row: "row",
	tree.Subscript: "subscript", tree.Pick: "pick", tree.Grouping: "grouping", tree.Exists: "exists", tree.Scalar: "scalar", tree.Compare: "compare",
}

func (d *dumper) expr(e *tree.Expr) string {
	t := ":" + typeName(e.Type, e.Collation) + word(e.Mods != nil, fmt.Sprint(e.Mods))
	switch e.Op {
	case tree.Ref:
		return fmt.Sprintf("#%d", e.Column.ID)
	case tree.Literal:
		return "'" + e.Text + "'" + t
	case tree.Param:
		return fmt.Sprintf("$%d%s", e.Number, t)
	case tree.Once:
		return "(once " + d.expr(e.Value) + ")" + t
	default:
	}
	words := []string{opNames[e.Op], e.Text, word(e.All, "all")}
	if e.Func != nil {
		words = append(words, word(!e.Func.Builtin, e.Func.Schema+".")+e.Func.Name)
	}
	words = append(words, d.exprs(e.Args))
	if o := e.Over; o != nil {
		words = append(words, word(o.Distinct, "distinct"), word(o.Within, "within"), word(o.Order != nil, "order"), d.order(o.Order))
		if o.Filter != nil {
			words = append(words, "filter", d.expr(o.Filter))
		}
		if w := o.Window; w != nil {
			words = append(words, "over", d.exprs(w.Partition), "order", d.order(w.Order), fmt.Sprintf("frame %#x", w.Frame))
			for _, bound := range []*tree.Expr{w.Start, w.End} {
				if bound != nil {
					words = append(words, d.expr(bound))
				}
			}
		}
	}
	if e.Query != nil {
		d.subqueries = append(d.subqueries, e.Query)
	}
	return "(" + strings.Join(strings.Fields(strings.Join(words, " ")), " ") + ")" + word(!e.Type.Is("bool"), t)
}

func (d *dumper) exprs(list []*tree.Expr) string {
	texts := make([]string, len(list))
	for i, e := range list {
		texts[i] = d.expr(e)
	}
	return strings.Join(texts, " ")
}

func (d *dumper) order(keys []tree.Sort) string {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = d.expr(key.Expr) + word(key.Desc, " desc") + word(key.NullsFirst, " nulls first")
	}
	return strings.Join(texts, ", ")
}
