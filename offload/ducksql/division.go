package ducksql

import (
	"fmt"
	"math/big"
	"strings"

	"accelproxy/eligibility/tree"
)

// PostgreSQL holds a numeric in groups of four digits, and gives a quotient at least 16 significant ones.
const (
	groupDigits    = 4
	quotientDigits = 16
)

// quotient's scale depends on the leading digits of each operand, so it has no DECIMAL form.
func quotient(a, b value) value {
	v := a.term().then("/", b.term()).spelled(a.special || b.special)
	v.digits = min(a.digits+b.scale+1, unbounded)
	return v
}

func divide(c invocation) (value, bool) {
	if v, ok := byRoundConstant(c.args[0], c.args[1]); ok {
		return v, true
	}
	return quotient(c.args[0], c.args[1]), true
}

// byRoundConstant divides by a constant such as 2 or 1000, whose reciprocal ends. The value is then a
// product, and only its scale needs PostgreSQL's rule.
func byRoundConstant(a, b value) (value, bool) {
	divisor := b.rational()
	if divisor == nil || divisor.Sign() == 0 || !a.fits() {
		return value{}, false
	}
	reciprocal := new(big.Rat).Inv(divisor)
	places, ends := reciprocal.FloatPrec()
	if !ends {
		return value{}, false
	}
	factor := decode(nil, b.typ, []byte(reciprocal.FloatString(places)))
	a = a.asDecimal()
	product := times(a, factor)
	if product.spelled || a.scale+places == 0 {
		return value{}, false
	}
	// The quotient gains a group each time the dividend's first group passes the divisor's.
	weight, first := leadingGroup(divisor)
	scaleAt := func(groups int) int { return max(quotientDigits-groupDigits*(groups-weight), b.scale, 0) }
	top, bottom := a.digits/groupDigits, -(a.scale+groupDigits-1)/groupDigits
	var scale strings.Builder
	fmt.Fprintf(&scale, "CASE WHEN %s = 0 THEN %d", a.sql, scaleAt(-1))
	for groups := top; groups >= bottom; groups-- {
		least := new(big.Rat).Mul(big.NewRat(first+1, 1), groupPower(groups))
		shown, _ := least.FloatPrec()
		fmt.Fprintf(&scale, " WHEN abs(%s) >= %s THEN %d", a.sql, decode(nil, b.typ, []byte(least.FloatString(shown))).sql, scaleAt(groups))
	}
	fmt.Fprintf(&scale, " ELSE %d END", scaleAt(bottom-1))
	product.scaleSQL = greaterScale(scale.String(), a.ownScale())
	roomy := number{digits: a.digits + groupDigits + 1, scale: a.scale + groupDigits}.fits()
	return product, roomy && scaleAt(top) >= product.scale
}

func groupPower(n int) *big.Rat {
	power, _ := new(big.Rat).SetString(fmt.Sprintf("1e%d", groupDigits*n))
	return power
}

// leadingGroup returns the place and the value of a number's first group that is not zero.
func leadingGroup(x *big.Rat) (weight int, first int64) {
	x = new(big.Rat).Abs(x)
	for x.Cmp(groupPower(weight)) < 0 {
		weight--
	}
	for x.Cmp(groupPower(weight+1)) >= 0 {
		weight++
	}
	x.Quo(x, groupPower(weight))
	return weight, new(big.Int).Quo(x.Num(), x.Denom()).Int64()
}

// compareQuotient prints a / b > k as a > k * b, for a constant k. Below 10,000 a quotient has 16 decimals, so while
// the numbers are short enough, it cannot be rounded onto k or across it.
func (c invocation) compareQuotient() (value, bool) {
	if c.e.Op != tree.Call || !c.args[0].spelled || !c.args[1].typ.Is("numeric") {
		return value{}, false
	}
	e, k := c.e.Args[0], c.args[1]
	if e.Op != tree.Call || e.Constant || !isPositionalBuiltin(e) || e.Func.Name != "/" || k.known == nil || k.known.null || k.spelled ||
		e.Find(func(part *tree.Expr) bool { return part.Query != nil }) {
		return value{}, false
	}
	a, b := c.p.expr(e.Args[0]), c.p.expr(e.Args[1])
	product := times(k, b)
	if a.special || b.special || !span([]value{a, product}).fits() || k.digits > groupDigits ||
		max(a.scale, product.scale)+b.digits >= quotientDigits {
		return value{}, false
	}
	keys, op, divisor := numberKeys([]value{a, product}), c.e.Func.Name, b.asDecimal().sql
	return value{sql: fmt.Sprintf("(CASE WHEN %[1]s > 0 THEN %[2]s WHEN %[1]s < 0 THEN %[3]s WHEN %[1]s = 0 AND %[4]s IS NOT NULL THEN error('division by zero') END)",
		divisor, infix(keys[0], op, keys[1]), infix(keys[1], op, keys[0]), keys[0])}, true
}

// wholeQuotient serves div. Without its remainder, the dividend divides exactly.
func wholeQuotient(c invocation) (value, bool) {
	a, b := c.args[0].term(), c.args[1].term()
	if anySpecial(c.args) {
		return value{}, false
	}
	whole := a.then("-", a.then("%", b)).then("/", b).then("t", given("0"))
	if digits := c.args[0].digits + c.args[1].scale; digits <= narrow {
		return c.p.decimal(whole, digits, 0), true
	}
	return whole.spelled(false), true
}

// rational is a finite constant's value, or nil.
func (v value) rational() *big.Rat {
	text, _ := v.text()
	r, _ := new(big.Rat).SetString(text)
	return r
}
