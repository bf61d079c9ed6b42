package numeric

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
)

// Parse reads PostgreSQL's text, or DuckDB's for a DECIMAL.
func Parse(text []byte) (Number, error) {
	s, err := split(text)
	if err != nil {
		return nan, err
	}
	return Number{s.class, s.negative, int32(len(s.fraction)), fromDigits(s.whole, s.fraction)}, nil
}

// Scaled is a 128-bit two's complement integer divided by 10^scale.
func Scaled(high int64, low uint64, scale int) Number {
	if high >= 0 {
		return number(false, scale, natural{high: uint64(high), low: low})
	}
	low, borrow := bits.Sub64(0, low, 0)
	return number(true, scale, natural{high: -uint64(high) - borrow, low: low})
}

// Float rounds a float to some significant digits, and keeps no zeros at the end of its fraction.
func Float(x float64, significant int) Number {
	switch {
	case math.IsNaN(x):
		return nan
	case math.IsInf(x, 0):
		return Number{class: infinite, negative: x < 0}
	}
	var room [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], math.Abs(x), 'e', significant-1, 64), []byte{'e'})
	exponent, _ := strconv.Atoi(string(power))
	fraction := bytes.TrimRight(mantissa[2:], "0")
	scale := len(fraction) - exponent
	return number(x < 0, max(scale, 0), fromDigits(mantissa[:1], fraction).shift(max(-scale, 0)))
}

// Scale is the number of digits after the point.
func (a Number) Scale() int { return int(a.scale) }

// Unscaled is the inverse of Scaled. It is false where that would not be exact.
func (a Number) Unscaled(scale int) (high int64, low uint64, ok bool) {
	if a.class != finite || a.Scale() > scale {
		return 0, 0, false
	}
	n := a.digits.shift(scale - a.Scale())
	if n.large != nil || n.high > math.MaxInt64 {
		return 0, 0, false
	}
	if !a.negative {
		return int64(n.high), n.low, true
	}
	low, borrow := bits.Sub64(0, n.low, 0)
	return int64(-n.high - borrow), low, true
}
