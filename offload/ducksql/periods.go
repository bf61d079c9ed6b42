package ducksql

import (
	"fmt"
	"slices"

	"accelproxy/eligibility/tree"
)

// period is a range of dates or times that includes its start. A NULL bound is none.
type period struct {
	start, end string
	// before is how a moment within it compares with its end.
	before string
	// invalid is the condition under which PostgreSQL refuses to make it.
	invalid string
}

func (r period) holds(moment string) string {
	return fmt.Sprintf("coalesce(%s <= %s, true) AND %s", r.start, moment, r.endsAfter(moment))
}

func (r period) endsAfter(moment string) string {
	return fmt.Sprintf("coalesce(%s %s %s, true)", moment, r.before, r.end)
}

func makesPeriod(e *tree.Expr) bool {
	return e.Op == tree.Call && !e.Constant && isPositionalBuiltin(e) && slices.Contains([]string{"daterange", "tsrange", "tstzrange"}, e.Func.Name)
}

// testPeriod serves @>, <@ and && over a range that is made from a row's columns, as comparisons with its bounds.
func (p *printer) testPeriod(e *tree.Expr) (value, bool) {
	if e.Op != tree.Call || !isPositionalBuiltin(e) || !slices.Contains([]string{"@>", "<@", "&&"}, e.Func.Name) {
		return value{}, false
	}
	made, other := e.Args[0], e.Args[1]
	if e.Func.Name == "<@" || e.Func.Name == "&&" && !makesPeriod(made) {
		made, other = other, made
	}
	if !makesPeriod(made) {
		return value{}, false
	}
	element := made.Args[0].Type
	r, ok := p.period(made, element)
	var test string
	switch {
	case !ok:
	case other.Type.OID == element.OID:
		moment := p.expr(other).sql
		test = choose(moment+" IS NULL", "NULL", r.holds(moment))
	case other.Type.OID == made.Type.OID && e.Func.Name == "&&":
		if o, ok := p.period(other, element); ok {
			r.invalid = infix(r.invalid, "OR", o.invalid)
			// One that ends before its own start is empty.
			test = fmt.Sprintf("(%s AND %s AND %s AND %s)", r.endsAfter(o.start), o.endsAfter(r.start), r.endsAfter(r.start), o.endsAfter(o.start))
		}
	}
	if test == "" {
		return value{}, false
	}
	p.plan.CanFail = true
	return value{sql: choose(r.invalid, "error('the bounds of a range are not valid')", test)}, true
}

func (p *printer) period(e *tree.Expr, element *tree.Type) (r period, ok bool) {
	brackets, bounds := "[)", e.Args
	switch {
	case e.Constant:
		// One without a start is printed with a parenthesis.
		if brackets, _ = p.constant(e).text(); len(brackets) > 2 && brackets[1] == ',' {
			brackets = "[" + brackets[1:]
		}
		bounds = []*tree.Expr{tree.Builtin("lower", element, e), tree.Builtin("upper", element, e)}
	case !makesPeriod(e), len(e.Args) > 2 && !e.Args[2].Constant, e.Args[0].Type.OID != element.OID, e.Args[1].Type.OID != element.OID:
		return r, false
	case len(e.Args) > 2:
		if brackets, _ = p.constant(e.Args[2]).text(); brackets != "[)" && brackets != "[]" {
			return r, false
		}
	}
	if brackets == "" || brackets[0] != '[' {
		return r, false
	}
	r.start, r.end, r.before = p.expr(bounds[0]).sql, p.expr(bounds[1]).sql, "<"
	if r.invalid = infix(r.start, ">", r.end); brackets[len(brackets)-1] == ']' {
		if r.before = "<="; element.Is("date") {
			// PostgreSQL keeps the day after the end, which may be past its calendar.
			r.invalid = infix(r.invalid, "OR", choose(call("isfinite", r.end), call("check_date", r.end+" + 1")+" IS NULL", "false"))
		}
	}
	return r, true
}
