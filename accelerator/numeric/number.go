package numeric

import (
	"bytes"
	"math/bits"
)

const (
	// A quotient has at least minQuotientDigits significant digits, and at most maxQuotientScale decimals.
	minQuotientDigits = 16
	maxQuotientScale  = 1000
	// Beyond maxPlaces, what round and trunc do depends on PostgreSQL's minor version.
	maxPlaces = 2000
)

// Number is a numeric: digits / 10^scale.
type Number struct {
	class    class
	negative bool
	scale    int
	digits   natural
}

var nan = Number{class: notANumber}

// Parse reads PostgreSQL's text, or DuckDB's for a DECIMAL.
func Parse(text []byte) (Number, error) {
	s, err := split(text)
	if err != nil {
		return nan, err
	}
	return Number{s.class, s.negative, len(s.fraction), fromDigits(s.whole, s.fraction)}, nil
}

// Scaled is a 128-bit two's complement integer divided by 10^scale.
func Scaled(high int64, low uint64, scale int) Number {
	if high >= 0 {
		return Number{scale: scale, digits: natural{high: uint64(high), low: low}}
	}
	low, borrow := bits.Sub64(0, low, 0)
	return Number{negative: true, scale: scale, digits: natural{high: -uint64(high) - borrow, low: low}}
}

// Append appends PostgreSQL's text.
func (a Number) Append(dst []byte) ([]byte, error) {
	if a.class == notANumber {
		return append(dst, "NaN"...), nil
	}
	if a.negative && !a.isZero() {
		dst = append(dst, '-')
	}
	if a.class == infinite {
		return append(dst, "Infinity"...), nil
	}
	var room [2*wordDigits + 1]byte
	digits := a.digits.appendDigits(room[:0])
	whole := len(digits) - a.scale
	switch {
	case whole > maxDigits:
		return dst, errOverflow
	case a.scale == 0:
		return append(dst, digits...), nil
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...), nil
	}
	dst = append(dst, "0."...)
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...), nil
}

func (a Number) isZero() bool { return a.class == finite && a.digits.isZero() }

// Add is a + b.
func Add(a, b Number) (Number, error) {
	switch {
	case a.class == notANumber || b.class == notANumber,
		a.class == infinite && b.class == infinite && a.negative != b.negative:
		return nan, nil
	case a.class == infinite:
		return a, nil
	case b.class == infinite:
		return b, nil
	}
	x, y, scale := align(a, b)
	switch {
	case a.negative == b.negative:
		return Number{finite, a.negative, scale, x.add(y)}, nil
	case x.compare(y) >= 0:
		return Number{finite, a.negative, scale, x.sub(y)}, nil
	}
	return Number{finite, b.negative, scale, y.sub(x)}, nil
}

func align(a, b Number) (x, y natural, scale int) {
	scale = max(a.scale, b.scale)
	return a.digits.shift(scale - a.scale), b.digits.shift(scale - b.scale), scale
}

// Sub is a - b.
func Sub(a, b Number) (Number, error) {
	b.negative = !b.negative
	return Add(a, b)
}

// Mul is a * b.
func Mul(a, b Number) (Number, error) {
	product := Number{class: max(a.class, b.class), negative: a.negative != b.negative}
	if product.class == infinite && (a.isZero() || b.isZero()) {
		return nan, nil
	}
	if product.class == finite {
		product.scale, product.digits = a.scale+b.scale, a.digits.mul(b.digits)
	}
	if product.scale > maxScale {
		product.scale, product.digits = maxScale, product.digits.divideRounding(powerOfTen(product.scale-maxScale))
	}
	return product, nil
}

// Div is a / b.
func Div(a, b Number) (Number, error) {
	negative := a.negative != b.negative
	switch {
	case a.class == notANumber || b.class == notANumber, a.class == infinite && b.class == infinite:
		return nan, nil
	case b.isZero():
		return nan, errZero
	case a.class == infinite:
		return Number{class: infinite, negative: negative}, nil
	case b.class == infinite:
		return Number{}, nil
	}
	weightA, leadA := a.leadingGroup()
	weightB, leadB := b.leadingGroup()
	weight := weightA - weightB
	if leadA <= leadB {
		weight--
	}
	scale := min(max(minQuotientDigits-weight*groupDigits, a.scale, b.scale), maxQuotientScale)
	shift := scale - a.scale + b.scale
	return Number{finite, negative, scale, a.digits.shift(max(shift, 0)).divideRounding(b.digits.shift(max(-shift, 0)))}, nil
}

// leadingGroup is the position and value of the first base-10000 digit.
func (a Number) leadingGroup() (weight, group int) {
	if a.isZero() {
		return 0, 0
	}
	var room [2*wordDigits + 1]byte
	digits := a.digits.appendDigits(room[:0])
	power := len(digits) - a.scale - 1
	for i := range power&3 + 1 {
		if group *= 10; i < len(digits) {
			group += int(digits[i] - '0')
		}
	}
	return power >> 2, group
}

// Mod is a % b.
func Mod(a, b Number) (Number, error) {
	switch {
	case a.class == notANumber || b.class == notANumber:
		return nan, nil
	case b.isZero():
		return nan, errZero
	case a.class == infinite:
		return nan, nil
	case b.class == infinite:
		return a, nil
	}
	x, y, scale := align(a, b)
	_, remainder := x.divide(y)
	return Number{finite, a.negative, scale, remainder}, nil
}

// Round is round(a, places).
func Round(a Number, places int) (Number, error) { return a.rescale(places, natural.divideRounding) }

// Trunc is trunc(a, places).
func Trunc(a Number, places int) (Number, error) {
	return a.rescale(places, func(x, y natural) natural {
		quotient, _ := x.divide(y)
		return quotient
	})
}

func (a Number) rescale(places int, divide func(x, y natural) natural) (Number, error) {
	switch {
	case a.class != finite:
		return a, nil
	case places > maxPlaces || places < -maxPlaces:
		return nan, errScale
	case places >= a.scale:
		return Number{finite, a.negative, places, a.digits.shift(places - a.scale)}, nil
	}
	return Number{finite, a.negative, max(places, 0), divide(a.digits, powerOfTen(a.scale-places)).shift(max(-places, 0))}, nil
}

// Sum adds numbers that spaces separate.
func Sum(list []byte) (sum Number, err error) {
	for text := range bytes.SplitSeq(list, []byte{' '}) {
		term, err := Parse(text)
		if err != nil {
			return nan, err
		}
		if sum, err = Add(sum, term); err != nil {
			return nan, err
		}
	}
	return sum, nil
}
