package ducksql

import (
	"fmt"
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

var integerDigits = map[string]int{"int2": 5, "int4": 10, "int8": 19}

// exactDigits is the most digits that a double holds exactly.
const exactDigits = 15

// convert prints a cast: first to the type, then to its modifier.
func (c invocation) convert() (value, bool) {
	v, to, mods := c.args[0], c.e.Type, c.e.Mods
	if v.typ != to {
		var ok bool
		bare := *c.e
		bare.Mods = nil
		c.e = &bare
		if v, ok = c.lookup("::" + class(to)); !ok {
			return v, false
		}
		v.typ = to
	}
	switch {
	case mods == nil:
		return v, true
	case to.Is("varchar"):
		return v.with(fmt.Sprintf("left(%s, %d)", v.sql, mods[0])), true
	case to.Is("bpchar"):
		v = v.with(fmt.Sprintf("rtrim(left(%s, %d), ' ')", v.sql, mods[0]))
		v.pad = int(mods[0])
		return v, true
	case to.Is("numeric"):
		return c.p.constrain(v, int(mods[0]), int(append(mods[:len(mods):len(mods)], 0)[1]))
	}
	return v, false
}

func (p *printer) constrain(v value, precision, scale int) (value, bool) {
	if v.special || scale < 0 || scale > maxPlaces || scale >= precision {
		return v, false
	}
	v = p.rescale("round", v, scale)
	if v.digits > precision-scale && precision <= replica.MaxPrecision {
		p.plan.CanFail = true
		return fixed(v.sql, precision-scale, scale), true
	}
	return v, true
}

func same(c invocation) (value, bool) { return c.args[0], true }

func toKind(c invocation) (value, bool) {
	v := c.result(cast(c.args[0].sql, string(KindOf(c.e.Type))))
	v.whole = class(c.args[0].typ) == "int" && c.e.Type.Is("float8") || c.args[0].whole
	if class(c.args[0].typ) == "int" && class(c.e.Type) == "int" {
		v.digits = c.args[0].integerBound()
	}
	return v, true
}

func integerToNumeric(c invocation) (value, bool) {
	return fixed(c.args[0].sql, c.args[0].integerBound(), 0), true
}

func floatToNumeric(c invocation) (value, bool) {
	f := given(cast(c.args[0].sql, c.args[0].kind()))
	f.uniform = false
	return f.spelled(c.args[0].special), true
}

// hashToInteger serves ('x' || md5(...))::bit(64)::bigint, by which reporting tools tell rows apart in a sum.
func hashToInteger(c invocation) (value, bool) {
	bits := c.e.Args[0]
	if bits.Op != tree.Cast || bits.Constant || class(bits.Args[0].Type) != "text" || !slices.Equal(bits.Mods, []int32{64}) || !c.e.Type.Is("int8") {
		return value{}, false
	}
	digest := c.args[0].remote.args[0]
	// The cast to bit is now asked about only rarely.
	c.p.plan.Shipments = slices.DeleteFunc(slices.Clone(c.p.plan.Shipments), func(s Shipment) bool { return s == Shipment{Origin: digest.origin} })
	text := digest.sql
	unsigned := cast(infix("'0'", "||", call("left", text, "17")), "UBIGINT")
	signed := fmt.Sprintf("CAST(CAST(xor(%s, 9223372036854775808::UBIGINT) AS HUGEINT) - 9223372036854775808 AS BIGINT)", unsigned)
	return c.unless("NOT "+call("regexp_full_match", text, "'x[0-9a-f]{16,64}'"), signed), true
}

func numericToInteger(c invocation) (value, bool) {
	if c.args[0].special {
		return value{}, false
	}
	return value{sql: cast(c.p.rescale("round", c.args[0], 0).sql, string(KindOf(c.e.Type)))}, true
}

// numericToFloat rounds correctly, as PostgreSQL does by reading the number's text.
func numericToFloat(c invocation) (value, bool) {
	v, kind := c.args[0], string(KindOf(c.e.Type))
	if v.digits+v.scale <= exactDigits && c.e.Type.Is("float8") {
		return value{sql: cast(v.asDecimal().sql, kind), whole: v.scale == 0}, true
	}
	text := v.asText().sql
	// A short text can neither overflow nor underflow.
	longest := map[string]string{"FLOAT": "38", "DOUBLE": "300"}[kind]
	result := c.unless(infix(call("strlen", text), ">", longest), cast(text, kind))
	result.whole = v.scale == 0 && c.e.Type.Is("float8")
	return result, true
}

func floatToFloat(c invocation) (value, bool) {
	if c.e.Type.Is("float8") {
		return toKind(c)
	}
	return c.result(call("float_narrow", c.args[0].sql)), true
}

// parsed serves casts from text. Values that match the pattern are read alike by both engines.
func parsed(pattern string, read func(c invocation, text string) string) translation {
	return func(c invocation) (value, bool) {
		text := c.args[0].sql
		v := c.unless("NOT "+call("regexp_full_match", text, "'"+pattern+"'"), read(c, text))
		return opaque(v.sql, c.e.Type, nil), true
	}
}

func castText(c invocation, text string) string { return cast(text, string(KindOf(c.e.Type))) }

func castWithOffset(_ invocation, text string) string {
	return call("make_timestamp", call("epoch_us", cast(text, "TIMESTAMPTZ")))
}

func keepText(_ invocation, text string) string { return text }

// Patterns of the values that parsed takes.
const (
	integerPattern   = `-?\d{1,18}`
	numericPattern   = `(0|-?[1-9]\d{0,99})(\.\d{1,99})?`
	floatPattern     = `-?\d{1,15}(\.\d{1,15})?`
	datePattern      = `[1-9]\d{3}-\d\d-\d\d`
	timestampPattern = datePattern + `[ T]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?`
	offsetPattern    = `(Z|[+-](0\d|1[0-4])(:[0-5]\d)?)`
	uuidPattern      = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	booleanPattern   = `true|false`
)
