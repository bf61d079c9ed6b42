package ducksql

import (
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
)

// invocation is an operation whose operands are printed.
type invocation struct {
	p    *printer
	e    *tree.Expr
	args []value
}

// translation prints an operation for DuckDB, or declines.
type translation func(invocation) (value, bool)

// Rule is a row of the function table.
type Rule struct {
	// Names are functions, operators, or "::type" for casts. Args gives each argument's classes, with "|"
	// between alternatives; "..." takes any arguments.
	Names, Args string
	translate   translation
}

// Rules is the function table. Comparisons, CASE, COALESCE, GREATEST and LEAST need no row.
var Rules = []Rule{
	{"+ - * / %", "int int", integerArithmetic},
	{"mod", "int int", form("(%s %% %s)")},
	{"& |", "int int", integerArithmetic},
	{"-", "int|float", form("(- %s)")},
	{"abs @", "int|float", form("abs(%s)")},

	{"+ - * /", "float float", floatArithmetic},
	{"floor", "float", whole("floor(%s)")},
	{"ceil ceiling", "float", whole("ceil(%s)")},
	{"trunc", "float", whole("trunc(%s)")},
	{"round", "float", whole("float_round(%s)")},
	{"sqrt", "float", squareRoot},

	{"+ - %", "numeric numeric", additive},
	{"*", "numeric numeric", multiply},
	{"/", "numeric numeric", divide},
	{"-", "numeric", keepScale("(- %s)", "num_sub('0', %s)")},
	{"abs @", "numeric", keepScale("abs(%s)", "ltrim(%s, '-')")},
	{"round", "numeric", rounding("round")},
	{"round", "numeric int", rounding("round")},
	{"trunc", "numeric", rounding("trunc")},
	{"trunc", "numeric int", rounding("trunc")},
	{"floor", "numeric", toWhole("floor", "<", "-")},
	{"ceil ceiling", "numeric", toWhole("ceil", ">", "+")},

	{"||", "any any", concatenate},
	{"concat concat_ws", "...", concat},
	{"length char_length character_length", "text", form("CAST(length(%s) AS INTEGER)")},
	{"length char_length character_length", "bpchar", bpcharLength},
	{"octet_length", "text|bpchar", form("CAST(strlen(%s) AS INTEGER)")},
	{"lower upper", "text", changeCase},
	{"~~ !~~ ~~* !~~*", "text|bpchar text", like},
	{"~ !~ ~* !~*", "text|bpchar text", matches},
	{"starts_with ^@", "text text", form("starts_with(%s, %s)")},
	{"strpos position", "text text", form("CAST(strpos(%s, %s) AS INTEGER)")},
	{"substring substr", "text int", substring},
	{"substring substr", "text int int", substring},
	{"left", "text int", form("left(%s, %s)")},
	{"right", "text int", form("right(%s, %s)")},
	{"btrim", "text", form("trim(%s, ' ')")},
	{"ltrim", "text", form("ltrim(%s, ' ')")},
	{"rtrim", "text", form("rtrim(%s, ' ')")},
	{"btrim", "text text", form("trim(%s, %s)")},
	{"ltrim", "text text", form("ltrim(%s, %s)")},
	{"rtrim", "text text", form("rtrim(%s, %s)")},
	{"lpad rpad", "text int", pad},
	{"lpad rpad", "text int text", pad},
	{"replace", "text text text", form("replace(%s, %s, %s)")},
	{"translate", "text text text", form("translate(%s, %s, %s)")},
	{"split_part", "text text int", splitPart},
	{"md5", "text", form("md5(%s)")},

	{"+", "date int", form("check_date(%s + %s)")},
	{"+", "int date", form("check_date(%[2]s + %[1]s)")},
	{"-", "date int", form("check_date(%s - %s)")},
	{"-", "date date", finite(form("CAST(%s - %s AS INTEGER)"))},
	{"+ -", "date|timestamp|timestamptz interval", addInterval},
	{"-", "timestamp|timestamptz timestamp|timestamptz", finite(form("(%s - %s)"))},
	{"+", "interval interval", form("(%s + %s)")},
	{"-", "interval interval", form("(%s - %s)")},
	{"*", "interval float", scaleInterval},
	{"*", "float interval", scaleInterval},
	{"date_trunc", "text timestamp|timestamptz", dateTrunc},
	{"date_trunc", "text timestamptz text", dateTrunc},
	{"date_bin", "interval timestamp|timestamptz timestamp|timestamptz", dateBin},
	{"extract date_part", "text date|timestamp|timestamptz|time|interval", extract},
	{"timezone", "text timestamp|timestamptz", atTimeZone},
	{"to_char", "timestamp|timestamptz text", toChar},
	{"date ::date ::time", "timestamp|timestamptz", castMoment},
	{"::timestamp", "date|timestamptz", castMoment},
	{"::timestamptz", "date|timestamp", castMoment},

	{"->", "jsonb text", form("jsonb_field(%s, %s)")},
	{"->", "jsonb int", form("jsonb_element(%s, %s)")},
	{"->>", "jsonb text", form("jsonb_text(jsonb_field(%s, %s))")},
	{"->>", "jsonb int", form("jsonb_text(jsonb_element(%s, %s))")},
	{"#> #>>", "jsonb _text", jsonbPath},
	{"?", "jsonb text", form("jsonb_has(%s, %s)")},
	{"@>", "jsonb jsonb", jsonbContains},
	{"jsonb_typeof", "jsonb", form(jsonbTypeof)},
	{"jsonb_array_length", "jsonb", form("CAST(len(jsonb_elements(%s)) AS INTEGER)")},

	{"::int", "int|float|bool", toKind},
	{"::float ::bool", "int", toKind},
	{"::float", "float", floatToFloat},
	{"::numeric", "int", integerToNumeric},
	{"::int", "numeric", numericToInteger},
	{"::float", "numeric", numericToFloat},
	{"::bpchar", "text", same},
	{"::text", "any", toText},
	{"::int", "text", parsed(integerPattern, castText)},
	{"::numeric", "text|jsonb", parsed(numericPattern, keepText)},
	{"::float", "text|jsonb", parsed(floatPattern, castText)},
	{"::bool", "text|jsonb", parsed(booleanPattern, castText)},
	{"::date", "text", parsed(datePattern, castText)},
	{"::uuid", "text", parsed(uuidPattern, castText)},
}

var rulesByName = map[string][]Rule{}

func init() {
	for _, rule := range Rules {
		for _, name := range strings.Fields(rule.Names) {
			rulesByName[name] = append(rulesByName[name], rule)
		}
	}
}

// class groups the types that one rule serves.
func class(t *tree.Type) string {
	switch {
	case t.Is("int2", "int4", "int8"):
		return "int"
	case t.Is("float4", "float8"):
		return "float"
	case t.Is("varchar"):
		return "text"
	}
	return t.Builtin
}

func (r Rule) takes(args []value) bool {
	return r.Args == "..." || slices.EqualFunc(strings.Fields(r.Args), args, func(classes string, v value) bool {
		return classes == "any" || slices.Contains(strings.Split(classes, "|"), class(v.typ))
	})
}

func (c invocation) native() (value, bool) {
	switch e := c.e; {
	case e.Op == tree.Cast && e.Element == nil:
		return c.convert()
	case e.Op == tree.Extreme:
		return c.extreme()
	case e.Func == nil || !e.Func.Builtin || e.Names != nil:
		return value{}, false
	case e.Op == tree.Any:
		return c.anyOfArray()
	case slices.Contains(comparisons, e.Func.Name):
		return c.compare()
	}
	return c.lookup(c.e.Func.Name)
}

func (c invocation) lookup(name string) (value, bool) {
	for _, rule := range rulesByName[name] {
		if rule.takes(c.args) {
			c.p.plan.CanFail = c.p.plan.CanFail || c.e.Type.Category != "S" && c.e.Type.Category != "B"
			return rule.translate(c)
		}
	}
	return value{}, false
}

// result is a value that is special only if an operand may be.
func (c invocation) result(sql string) value {
	special := slices.ContainsFunc(c.args, func(v value) bool { return v.special && v.typ.Category != "S" && class(v.typ) != "int" })
	return value{sql: sql, special: special}
}

// unless is the fast way, except for the rows that meet the condition: those are asked about.
func (c invocation) unless(condition, fast string) value {
	return c.result(choose(condition, c.p.rarely(func() value { return c.p.askFor(c.e, c.args) }), fast))
}

func form(format string) translation {
	return func(c invocation) (value, bool) {
		return c.result(template(format)(mapped(c.args, value.plain))), true
	}
}

func whole(format string) translation {
	return func(c invocation) (value, bool) {
		v, _ := form(format)(c)
		v.whole = true
		return v, true
	}
}

// integerArithmetic computes in the result's type, in which DuckDB too raises an error on overflow.
func integerArithmetic(c invocation) (value, bool) {
	op, result := strings.Replace(c.e.Func.Name, "/", "//", 1), string(KindOf(c.e.Type))
	within := result
	if strings.Contains("+-*", op) && (c.args[0].known != nil || c.args[1].known != nil) {
		// DuckDB would move the constant out of a sum or across a comparison, and the overflow with it.
		within = map[string]string{"SMALLINT": "INTEGER", "INTEGER": "BIGINT", "BIGINT": "HUGEINT"}[result]
	}
	return value{sql: cast(infix(cast(c.args[0].sql, within), op, cast(c.args[1].sql, within)), result)}, true
}

func squareRoot(c invocation) (value, bool) {
	return c.unless(infix(c.args[0].sql, "<", "0"), call("sqrt", c.args[0].sql)), true
}

var floatFunctions = map[string]string{"+": "float_add", "-": "float_sub", "*": "float_mul", "/": "float_div"}

// floatArithmetic uses functions that raise errors where DuckDB's operators give infinity or zero.
func floatArithmetic(c invocation) (value, bool) {
	sql := call(floatFunctions[c.e.Func.Name], cast(c.args[0].sql, "DOUBLE"), cast(c.args[1].sql, "DOUBLE"))
	if c.e.Type.Is("float4") {
		// A double has digits enough that rounding twice changes nothing.
		sql = call("float_narrow", sql)
	}
	v := c.result(sql)
	v.whole = c.args[0].whole && c.args[1].whole && c.e.Func.Name != "/"
	return v, true
}
