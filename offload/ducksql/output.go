package ducksql

import (
	"fmt"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// NodePrints reports whether the node writes a type's text as the session would.
func NodePrints(t *tree.Type, parameter func(string) string) bool {
	iso := func() bool { return strings.HasPrefix(parameter("DateStyle"), "ISO") }
	switch {
	case KindOf(t) == replica.Varchar:
		return Textual(t)
	case t.Is("timestamptz"):
		return iso() && IsUTC(parameter("TimeZone"))
	case t.Is("date", "timestamp"):
		return iso()
	case class(t) == "float":
		return ExactFloats(parameter)
	case t.Is("interval"):
		return parameter("IntervalStyle") == "postgres"
	}
	return true
}

// ExactFloats reports whether the session prints a float in full, so that it reads back the same.
func ExactFloats(parameter func(string) string) bool {
	digits := parameter("extra_float_digits")
	return digits != "0" && !strings.HasPrefix(digits, "-")
}

// output is a value as its type prints it.
func (p *printer) output(v value) (string, bool) {
	switch {
	case class(v.typ) == "int", v.typ.Is("uuid"):
		return cast(v.sql, "VARCHAR"), true
	case KindOf(v.typ) == replica.Varchar:
		return v.plain(), Textual(v.typ)
	}
	return call("pg_output", fmt.Sprint(v.typ.OID), cast(v.sql, v.kind())), NodePrints(v.typ, p.source.Parameter)
}

// asString is a value cast to text, which for a few types is not how they print.
func (p *printer) asString(v value) (string, bool) {
	switch {
	case v.typ.Is("bpchar"):
		return v.trimmed(), true
	case v.typ.Is("bool"):
		return cast(v.sql, "VARCHAR"), true
	case v.typ.Is("inet", "cidr"):
		return "", false
	}
	return p.output(v)
}

func toText(c invocation) (value, bool) {
	sql, ok := c.p.asString(c.args[0])
	return value{sql: sql}, ok
}

func spellAll(values []value, spell func(value) (string, bool)) (texts []string, all bool) {
	all = true
	for _, v := range values {
		text, ok := spell(v)
		texts, all = append(texts, text), all && ok
	}
	return texts, all
}
