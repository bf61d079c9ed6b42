package ducksql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/offload/pgsql"
)

// remote is an expression for PostgreSQL over values that DuckDB computes.
type remote struct {
	render func(operands []string) string
	args   []value
}

// template renders a format whose verbs are the operands.
func template(format string) func([]string) string {
	return func(operands []string) string {
		return fmt.Sprintf(format, mapped(operands, func(s string) any { return s })...)
	}
}

func textValue(sql string) value { return value{sql: sql, typ: tree.TextType} }

// checkTravels refuses the types whose text does not read back as the same value.
func (p *printer) checkTravels(t *tree.Type) {
	switch {
	case t.IsPseudo() && !t.Is("unknown"):
		eligibility.Unsupportedf("a value of type %s", t.SQL)
	case Format(t) != 0 || Textual(t) || t.Is("unknown"):
	case !strings.HasPrefix(p.source.Parameter("DateStyle"), "ISO"):
		eligibility.Abandon(eligibility.Refuse(eligibility.Setting, "%s needs DateStyle ISO", t.SQL))
	default:
		p.requireExactFloats(t)
	}
}

// checkTravelsAsText is for where even a float does.
func (p *printer) checkTravelsAsText(t *tree.Type) {
	if p.checkTravels(t); class(t) == "float" {
		p.requireExactFloats(t)
	}
}

func (p *printer) requireExactFloats(t *tree.Type) {
	if !ExactFloats(p.source.Parameter) {
		eligibility.Abandon(eligibility.Refuse(eligibility.Setting, "%s needs extra_float_digits above 0", t.SQL))
	}
}

// ask has PostgreSQL compute a value of the given type.
func (p *printer) ask(t *tree.Type, collation *tree.Collation, render func([]string) string, args ...value) value {
	if p.sealed {
		eligibility.Unsupportedf("a view, a policy or a function needs PostgreSQL's help with rows that this role may not read")
	}
	p.checkTravels(t)
	r := &remote{render, args}
	var sent []value
	a := Ask{Result: t, SQL: r.print(&sent, true)}
	if len(sent) > 1 {
		// Apart, each step has few distinct operands; together they would multiply.
		sent = nil
		a.SQL = r.print(&sent, false)
	}
	a.Args = mapped(sent, func(v value) *tree.Type { return v.typ })
	at := slices.IndexFunc(p.plan.Asks, func(o Ask) bool { return o.SQL == a.SQL && slices.Equal(o.Args, a.Args) })
	if at < 0 {
		at, p.plan.Asks = len(p.plan.Asks), append(p.plan.Asks, a)
	}
	p.plan.CanFail = true
	operands := append([]string{fmt.Sprint(p.handle), fmt.Sprint(at)}, mapped(sent, value.plain)...)
	v := opaque(call("ask_"+strings.ToLower(string(KindOf(t))), operands...), t, collation)
	v.remote = r
	return v
}

// print returns the PostgreSQL text, and adds the values that it needs to sent.
func (r *remote) print(sent *[]value, inline bool) string {
	return r.render(mapped(r.args, func(v value) string {
		switch {
		case v.known != nil && v.known.expr != nil:
			return pgsql.Constant(v.known.expr)
		case v.remote != nil && (inline || v.typ.IsPseudo()):
			return v.remote.print(sent, inline)
		}
		at := slices.IndexFunc(*sent, func(o value) bool { return o.sql == v.sql && o.typ == v.typ && o.number == v.number && o.pad == v.pad })
		if at < 0 {
			at, *sent = len(*sent), append(*sent, v)
		}
		return fmt.Sprintf("a%d::%s", at+1, v.typ.SQL)
	}))
}

// askFor has PostgreSQL compute the top of an expression.
func (p *printer) askFor(e *tree.Expr, args []value) value {
	return p.ask(e.Type, e.Collation, func(operands []string) string { return pgsql.Apply(e, operands) }, args...)
}

// rarely prints the slow way for the few values that a fast way does not cover. Where nothing may be asked,
// such a value sends the query to the source.
func (p *printer) rarely(slow func() value) string {
	if p.sealed {
		p.plan.CanFail = true
		return "error('a value needs PostgreSQL')"
	}
	return slow().sql
}

// portable prints a value as text that PostgreSQL reads back under any settings, for lists of values.
func portable(v value) string {
	switch {
	case v.typ.Is("date", "timestamp", "timestamptz"):
		return fmt.Sprintf(`regexp_replace(%s, '^(\S+) \(BC\)(.*)$', '\1\2 BC')`, cast(v.sql, "VARCHAR"))
	case v.typ.Is("interval"):
		return call("printf", "'%+d mons %+d days %+d seconds %+d microseconds'", monthsOf(v.sql), daysOf(v.sql),
			infix(microsOf(v.sql), "//", "1000000"), infix(microsOf(v.sql), "%", "1000000"))
	case Format(v.typ) == 0:
		return v.plain()
	}
	return cast(v.sql, "VARCHAR")
}

// fromPortable is PostgreSQL's reading of portable text.
func fromPortable(text string, t *tree.Type, collation *tree.Collation) string {
	if t.Is("timestamptz") {
		return "pg_catalog.timezone('UTC', " + text + "::pg_catalog.timestamp)"
	}
	return pgsql.Collate(text+"::"+t.SQL, t, collation)
}

func asJSON(sql string) value { return textValue(cast(call("to_json", sql), "VARCHAR")) }
