package numeric

import "bytes"

const (
	// A quotient has at least minQuotientDigits significant digits, and at most maxQuotientScale decimals.
	minQuotientDigits = 16
	maxQuotientScale  = 1000
	// Beyond maxPlaces, what round and trunc do depends on PostgreSQL's minor version.
	maxPlaces = 2000
)

// Number is a numeric: digits / 10^scale. At four words it stays in registers, which doubles the speed.
type Number struct {
	class    class
	negative bool
	scale    int32
	digits   natural
}

func number(negative bool, scale int, digits natural) Number {
	return Number{finite, negative, int32(scale), digits}
}

var nan = Number{class: notANumber}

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
	whole := len(digits) - a.Scale()
	switch {
	case whole > maxDigits:
		return dst, errOverflow
	case a.Scale() == 0:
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

func add(a, b Number) (Number, error) {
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
		return number(a.negative, scale, x.add(y)), nil
	case x.compare(y) >= 0:
		return number(a.negative, scale, x.sub(y)), nil
	}
	return number(b.negative, scale, y.sub(x)), nil
}

func align(a, b Number) (x, y natural, scale int) {
	scale = max(a.Scale(), b.Scale())
	return a.digits.shift(scale - a.Scale()), b.digits.shift(scale - b.Scale()), scale
}

func subtract(a, b Number) (Number, error) {
	b.negative = !b.negative
	return add(a, b)
}

func multiply(a, b Number) (Number, error) {
	product := Number{class: max(a.class, b.class), negative: a.negative != b.negative}
	if product.class == infinite && (a.isZero() || b.isZero()) {
		return nan, nil
	}
	if product.class == finite {
		product.scale, product.digits = a.scale+b.scale, a.digits.mul(b.digits)
	}
	if product.scale > maxScale {
		product.scale, product.digits = maxScale, product.digits.divideRounding(powerOfTen(product.Scale()-maxScale))
	}
	return product, nil
}

func divide(a, b Number) (Number, error) {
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
	scale := min(max(minQuotientDigits-weight*groupDigits, a.Scale(), b.Scale()), maxQuotientScale)
	shift := scale - a.Scale() + b.Scale()
	return number(negative, scale, a.digits.shift(max(shift, 0)).divideRounding(b.digits.shift(max(-shift, 0)))), nil
}

// leadingGroup is the position and value of the first base-10000 digit.
func (a Number) leadingGroup() (weight, group int) {
	if a.isZero() {
		return 0, 0
	}
	weight = (a.digits.length() - a.Scale() - 1) >> 2
	if below := weight*groupDigits + a.Scale(); below > 0 {
		return weight, int(a.digits.divideDown(powerOfTen(below)).low)
	}
	return weight, int(a.digits.shift(-weight*groupDigits - a.Scale()).low)
}

func modulo(a, b Number) (Number, error) {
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
	return number(a.negative, scale, remainder), nil
}

// whole is the value of a small integer.
func (a Number) whole() int {
	if a.negative {
		return -int(a.digits.low)
	}
	return int(a.digits.low)
}

// toWhole drops the fraction, towards zero or away from it.
func (a Number) toWhole(away bool) Number {
	whole, fraction := a.digits.divide(powerOfTen(a.Scale()))
	if away && !fraction.isZero() {
		whole = whole.add(natural{low: 1})
	}
	return Number{a.class, a.negative, 0, whole}
}

func (a Number) rescale(places int, divide func(x, y natural) natural) (Number, error) {
	switch {
	case a.class != finite:
		return a, nil
	case places > maxPlaces || places < -maxPlaces:
		return nan, errScale
	case places >= a.Scale():
		return number(a.negative, places, a.digits.shift(places-a.Scale())), nil
	}
	return number(a.negative, max(places, 0), divide(a.digits, powerOfTen(a.Scale()-places)).shift(max(-places, 0))), nil
}

// Sum adds numbers that spaces separate.
func Sum(list []byte) (sum Number, err error) {
	for text := range bytes.SplitSeq(list, []byte{' '}) {
		term, err := Parse(text)
		if err != nil {
			return nan, err
		}
		if sum, err = add(sum, term); err != nil {
			return nan, err
		}
	}
	return sum, nil
}
