package ducksql

import (
	"fmt"
	"strings"

	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// number is the form of a numeric. PostgreSQL keeps a scale with each value, which a DECIMAL does not:
//
//   - fixed: a DECIMAL, and every value has its scale;
//   - scaled: a DECIMAL, and scaleSQL gives each value's own scale, past which its digits are zeros;
//   - spelled: PostgreSQL's text, computed on by formulas. It holds anything, and is slower.
type number struct {
	spelled  bool
	scaleSQL string
	// digits and scale bound the digits before and after the point.
	digits, scale int
}

const (
	unbounded = 1 << 20
	// narrow is the most digits that DuckDB computes on in 64 bits.
	narrow = 18
	// rowDigits bounds what summing adds to a number: no query reads 10^12 rows.
	rowDigits = 12
)

var anyNumber = number{spelled: true, digits: unbounded, scale: unbounded}

func (n number) fits() bool { return n.digits+n.scale <= replica.MaxPrecision }

func (n number) decimalType() string {
	return fmt.Sprintf("DECIMAL(%d,%d)", min(max(n.digits, 1)+n.scale, replica.MaxPrecision), n.scale)
}

func fixed(sql string, digits, scale int) value {
	n := number{digits: digits, scale: scale}
	return value{sql: cast(sql, n.decimalType()), number: n}
}

func spelled(sql string, special bool) value {
	return value{sql: sql, number: anyNumber, special: special}
}

func numberLiteral(v value) value {
	text := v.known.text
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	v.number = number{digits: len(whole), scale: len(fraction)}
	switch {
	case v.known.null:
		v.sql = cast("NULL", v.decimalType())
	case whole == "NaN" || whole == "Infinity":
		v.sql, v.number, v.special = wire.Quote(text), anyNumber, true
	case v.fits():
		v.sql = cast(wire.Quote(text), v.decimalType())
	default:
		v.sql, v.spelled = wire.Quote(text), true
	}
	return v
}

// ownScale is the scale of each value of a DECIMAL.
func (v value) ownScale() string {
	if v.scaleSQL != "" {
		return v.scaleSQL
	}
	return fmt.Sprint(v.scale)
}

func (v value) asText() value {
	if v.spelled {
		return v
	}
	if text, ok := v.text(); ok {
		v = v.with(wire.Quote(text))
	} else {
		computed := v.term().spelled(false)
		v = v.with(computed.sql)
		v.formula = computed.formula
	}
	v.spelled, v.scaleSQL = true, ""
	return v
}

// asDecimal converts a value whose bounds fit.
func (v value) asDecimal() value {
	if !v.spelled {
		return v
	}
	text := v.sql
	v = v.with(cast(text, v.decimalType()))
	v.spelled = false
	if v.scale > 0 {
		v.scaleSQL = cast(call("strlen", call("split_part", text, "'.'", "2")), "INTEGER")
	}
	return v
}

// span is the bounds that hold all the values.
func span(values []value) (n number) {
	for _, v := range values {
		n.digits, n.scale = max(n.digits, v.digits), max(n.scale, v.scale)
	}
	return n
}

func commonNumber(values []value) number {
	n := span(values)
	n.spelled = !n.fits()
	for _, v := range values {
		if !n.spelled && n.scale > 0 && (v.spelled || v.scaleSQL != "" || v.scale != n.scale) {
			n.scaleSQL = "varies"
		}
	}
	return n
}

func (v value) inForm(form number) value {
	if form.spelled {
		v = v.asText()
		v.number = form
		return v
	}
	v = v.asDecimal()
	own := v.ownScale()
	if v.scale != form.scale {
		v = v.with(cast(v.sql, form.decimalType()))
	}
	if v.number = form; form.scaleSQL != "" {
		v.scaleSQL = own
	}
	return v
}

func (v value) numberKey() string { return numberKeys([]value{v})[0] }

func numberKeys(values []value) []string {
	n := span(values)
	return mapped(values, func(v value) string {
		if !n.fits() {
			return v.term().call("num_key")
		}
		return v.asDecimal().sql
	})
}

// arithmetic prints an operator whose result has the given bounds, in DECIMAL if they fit.
func arithmetic(a value, op string, b value, bounds number, ownScale func(a, b string) string) value {
	if !bounds.fits() {
		return a.term().then(op, b.term()).spelled(a.special || b.special)
	}
	a, b = a.asDecimal(), b.asDecimal()
	if op == "%" {
		// DuckDB turns to floats when the operands' types, not their values, need over 38 digits together.
		a.sql, b.sql = cast(a.sql, bounds.decimalType()), cast(b.sql, bounds.decimalType())
	} else if bounds.digits+bounds.scale > narrow {
		// DuckDB would try 64 bits, and raise an error on overflow.
		a.sql = cast(a.sql, number{digits: bounds.digits + bounds.scale - a.scale, scale: a.scale}.decimalType())
	}
	if a.scaleSQL != "" || b.scaleSQL != "" {
		bounds.scaleSQL = ownScale(a.ownScale(), b.ownScale())
	}
	return value{sql: infix(a.sql, op, b.sql), typ: a.typ, number: bounds}
}

func greaterScale(a, b string) string { return call("greatest", a, b) }

// additive serves +, -, % and mod, whose scale is the greater of the two.
func additive(c invocation) (value, bool) {
	bounds := span(c.args)
	bounds.digits++
	return arithmetic(c.args[0], strings.Replace(c.e.Func.Name, "mod", "%", 1), c.args[1], bounds, greaterScale), true
}

func sign(c invocation) (value, bool) {
	v := c.args[0]
	if !v.fits() {
		return value{}, false
	}
	return fixed(call("sign", v.asDecimal().sql), 1, 0), true
}

func times(a, b value) value {
	bounds := number{digits: a.digits + b.digits, scale: a.scale + b.scale}
	return arithmetic(a, "*", b, bounds, func(a, b string) string { return infix(a, "+", b) })
}

func multiply(c invocation) (value, bool) { return times(c.args[0], c.args[1]), true }

// keepScale serves negation and abs.
func keepScale(format, step string) translation {
	return func(c invocation) (value, bool) {
		if v := c.args[0]; !v.fits() {
			return v.term().then(step).spelled(v.special), true
		}
		v := c.args[0].asDecimal()
		return v.with(fmt.Sprintf(format, v.sql)), true
	}
}

// rescale prints round or trunc to a constant number of places.
func (p *printer) rescale(function string, v value, places int) value {
	bounds := number{digits: v.digits + 1, scale: places}
	if v.fits() && bounds.fits() {
		if v = v.asDecimal(); places < v.scale {
			v.sql = call(function, v.sql, fmt.Sprint(places))
		}
		return fixed(v.sql, bounds.digits, places)
	}
	rounded := v.term().then(function[:1], given(fmt.Sprint(places)))
	if v.special {
		return rounded.spelled(true)
	}
	return p.decimal(rounded, bounds.digits, places)
}

// maxPlaces is the most places that rescale takes.
const maxPlaces = 12

func rounding(function string) translation {
	return func(c invocation) (value, bool) {
		if len(c.args) == 1 {
			return c.p.rescale(function, c.args[0], 0), true
		}
		if places, ok := c.args[1].within(0, maxPlaces); ok {
			return c.p.rescale(function, c.args[0], places), true
		}
		return c.args[0].term().then(function[:1], given(c.args[1].sql)).spelled(c.args[0].special), true
	}
}

// toWhole serves floor and ceil.
func toWhole(function string) translation {
	return func(c invocation) (value, bool) {
		v := c.args[0]
		switch whole := v.term().then(function[:1]); {
		case number{digits: v.digits + 1, scale: v.scale}.fits():
			return fixed(call(function, v.asDecimal().sql), v.digits+1, 0), true
		case v.special:
			return whole.spelled(true), true
		default:
			return c.p.decimal(whole, v.digits+1, 0), true
		}
	}
}
