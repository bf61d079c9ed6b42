package store

import (
	"bytes"
	"math/bits"

	"accelproxy/accelerator/duck"
)

var powersOfTen = func() (p [20]uint64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = p[i-1] * 10
	}
	return p
}()

// magnitude is an unsigned integer of 128 bits.
type magnitude struct{ high, low uint64 }

func (m magnitude) timesPlus(factor, addend uint64) magnitude {
	high, low := bits.Mul64(m.low, factor)
	low, carry := bits.Add64(low, addend, 0)
	return magnitude{m.high*factor + high + carry, low}
}

// decimal stores m, which is at the column's scale and has some digits before the point.
func (c *column) decimal(row int, m magnitude, negative bool, digits int) {
	c.bounds.Digits, c.bounds.Scale = max(c.bounds.Digits, digits), c.Scale
	if negative {
		var borrow uint64
		m.low, borrow = bits.Sub64(0, m.low, 0)
		m.high = -m.high - borrow
	}
	switch {
	case c.Precision > 18:
		put(c, row, duck.Int128{Low: m.low, High: int64(m.high)})
	case c.Precision > 9:
		put(c, row, m.low)
	case c.Precision > 4:
		put(c, row, uint32(m.low))
	default:
		put(c, row, uint16(m.low))
	}
}

// notANumber is the only value of a numeric(p,s) that a DECIMAL cannot hold.
func (c *column) notANumber(row int) bool {
	c.bounds.Unfit = true
	c.vector.SetNull(row)
	return true
}

// binaryDecimal reads a count of base-10000 digits, the weight of the first, a sign, a scale, and the digits.
func (c *column) binaryDecimal(row int, v []byte) bool {
	const negativeSign = 0x4000
	if len(v) < 8 || len(v) != 8+2*int(be.Uint16(v)) {
		return false
	}
	weight, sign, groups := int(int16(be.Uint16(v[2:]))), be.Uint16(v[4:]), v[8:]
	if sign > negativeSign {
		return c.notANumber(row)
	}
	digits := 0
	if weight >= 0 && len(groups) > 0 {
		for digits = 1; uint64(be.Uint16(groups)) >= powersOfTen[digits]; {
			digits++
		}
		digits += 4 * weight
	}
	var m magnitude
	for left := 4*(weight+1) + c.Scale; left > 0; left -= 4 {
		var group uint32
		if len(groups) > 0 {
			group, groups = uint32(be.Uint16(groups)), groups[2:]
		}
		if left >= 4 {
			m = m.timesPlus(10000, uint64(group))
		} else {
			m = m.timesPlus(powersOfTen[left], uint64(group/uint32(powersOfTen[4-left])))
		}
	}
	c.decimal(row, m, sign == negativeSign, digits)
	return true
}

// splitNumeric reports finite as false for NaN and the infinities.
func splitNumeric(v []byte) (whole, fraction []byte, negative, finite bool) {
	v, negative = bytes.CutPrefix(v, []byte("-"))
	if len(v) == 0 || v[0] > '9' {
		return nil, nil, negative, false
	}
	if point := bytes.IndexByte(v, '.'); point >= 0 {
		v, fraction = v[:point], v[point+1:]
	}
	return bytes.TrimPrefix(v, []byte("0")), fraction, negative, true
}

func (c *column) textDecimal(row int, v []byte) bool {
	whole, fraction, negative, finite := splitNumeric(v)
	if !finite {
		return c.notANumber(row)
	}
	var m magnitude
	for _, digit := range whole {
		m = m.timesPlus(10, uint64(digit-'0'))
	}
	for _, digit := range fraction {
		m = m.timesPlus(10, uint64(digit-'0'))
	}
	c.decimal(row, m, negative, len(whole))
	return len(fraction) == c.Scale && len(whole) <= c.Precision-c.Scale
}

func (c *column) textNumeric(row int, v []byte) bool {
	whole, fraction, _, finite := splitNumeric(v)
	b := c.bounds
	b.Special, b.Digits, b.Scale = b.Special || !finite, max(b.Digits, len(whole)), max(b.Scale, len(fraction))
	return c.text(row, v)
}
