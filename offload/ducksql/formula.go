package ducksql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// mostOperands keeps the text of a long chain of steps from being copied once for each.
const mostOperands = 64

// formula is numeric arithmetic that no DECIMAL holds. One call computes all its steps, which are those of
// numeric.Evaluate, so nothing between them is spelled.
type formula struct {
	steps    string
	operands []string
	// uniform is set when every result has the same scale.
	uniform bool
	// text is the call that spells it. A value whose sql differs has moved on.
	text string
}

func given(sql string) formula { return formula{steps: ".", operands: []string{sql}, uniform: true} }

// then adds a step, which takes the others as further operands.
func (f formula) then(step string, others ...formula) formula {
	for _, other := range others {
		f.steps, f.operands, f.uniform = f.steps+other.steps, slices.Concat(f.operands, other.operands), f.uniform && other.uniform
	}
	f.steps, f.uniform = f.steps+step, f.uniform && strings.Contains("+-*qna", step)
	return f
}

func (f formula) call(function string) string {
	return call(function, append([]string{wire.Quote(f.steps)}, f.operands...)...)
}

// spelled is the formula's value.
func (f formula) spelled(special bool) value {
	f.text = f.call("num_text")
	v := spelled(f.text, special)
	v.formula = &f
	return v
}

// exportOperands is export, but leaves a formula to be computed where it is read, as for the few rows under a LIMIT.
func (p *printer) exportOperands(c *tree.Column, v value) (items []string) {
	if v.formula == nil || v.formula.text != v.sql {
		return p.export(c, v)
	}
	f := *v.formula
	f.operands = mapped(f.operands, func(sql string) string {
		name := p.name("k")
		items = append(items, sql+" AS "+name)
		return name
	})
	late := f.spelled(v.special)
	v.sql, v.formula = late.sql, late.formula
	p.values[c] = v
	return items
}

// term is a numeric as an operand of a formula.
func (v value) term() formula {
	switch f := given(v.sql); {
	case v.formula != nil && v.formula.text == v.sql && len(v.formula.operands) < mostOperands:
		return *v.formula
	case v.scaleSQL != "":
		return f.then("r", given(v.scaleSQL))
	default:
		f.uniform = !v.spelled
		return f
	}
}

// decimal takes a formula whose results all have one scale as a DECIMAL, with room left to compute on. A
// larger result raises an error, and the source answers.
func (p *printer) decimal(f formula, digits, scale int) value {
	p.plan.CanFail = true
	return pointed(f.call("num_digits"), min(digits, max(replica.MaxPrecision-rowDigits-scale, 2)), scale)
}

// pointed puts a point into an integer.
func pointed(integer string, digits, scale int) value {
	v := fixed(integer, digits+scale, 0)
	if scale > 0 {
		v.sql = infix(v.sql, "*", cast(wire.Quote(unitOf(scale)), number{scale: scale}.decimalType()))
		v.number = number{digits: digits, scale: scale}
	}
	return v
}

// unitOf is the least number above zero at a scale.
func unitOf(scale int) string { return fmt.Sprintf("0.%0*d", scale, 1) }

// addend names a field of num_addend, which splits the usual numbers into parts that DuckDB can sum.
func (v value) addend(field string) string { return fieldOf(v.term().call("num_addend"), field) }

func fieldOf(sql, field string) string { return call("struct_extract", sql, wire.Quote(field)) }

// spelledTotal sums numbers of any size.
func (g gathering) spelledTotal(v value) (value, bool) {
	if g.e.Over.Distinct {
		return spelled(g.sumOfTexts(g.operand(v.sql)), v.special), v.term().uniform
	}
	return g.sumOfWords([]string{v.addend("high"), v.addend("low")}, replica.AddendScale, v.addend("scale"), v.addend("rest")).spelled(v.special), true
}

// spelledSquares sums the squares of finite numbers of any size.
func (g gathering) spelledSquares(v value) value {
	square := call("num_square", v.addend("high"), v.addend("low"))
	words := mapped([]string{"w3", "w2", "w1", "w0"}, func(word string) string { return fieldOf(square, word) })
	return g.sumOfWords(words, 2*replica.AddendScale, infix("2", "*", v.addend("scale")), given(v.addend("rest")).then("q").call("num_text")).spelled(false)
}

func (g gathering) sumOfTexts(texts string) string {
	return call("num_sum", g.of("string_agg", texts, "' '"))
}

// sumOfWords adds up numbers that come as words of 64 bits at one scale, the greatest first, or else as texts.
func (g gathering) sumOfWords(words []string, scale int, ownScale, texts string) formula {
	total := given(g.of("sum", words[0]))
	for _, word := range words[1:] {
		total = total.then("*", given("18446744073709551616")).then("+", given(g.of("sum", word)))
	}
	total = total.then("*", given(wire.Quote(unitOf(scale)))).then("r", given(g.of("max", ownScale)))
	return total.then("+", given(call("coalesce", g.sumOfTexts(texts), "'0'")))
}
