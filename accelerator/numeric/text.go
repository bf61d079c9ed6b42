package numeric

import (
	"encoding/binary"
	"errors"
)

// PostgreSQL's limits on the digits before and after the point.
const (
	maxDigits = 131072
	maxScale  = 16383
)

// groupDigits is the number of decimal digits in one of PostgreSQL's base-10000 digits.
const groupDigits = 4

// The errors. None quotes a value, since errors are logged.
var (
	errSyntax   = errors.New("invalid input syntax for type numeric")
	errOverflow = errors.New("value overflows numeric format")
	errZero     = errors.New("division by zero")
	errScale    = errors.New("rounding to more than 2000 places either side of the point")
)

type class uint8

const (
	finite class = iota
	infinite
	notANumber
)

// spelling is a number's text in parts. whole has no leading zeros.
type spelling struct {
	class           class
	negative        bool
	whole, fraction []byte
}

func split(text []byte) (s spelling, err error) {
	if len(text) > 0 && text[0] == '-' {
		s.negative, text = true, text[1:]
	}
	point := countDigits(text)
	if point == 0 {
		switch string(text) {
		case "NaN":
			return spelling{class: notANumber}, nil
		case "Infinity":
			s.class = infinite
			return s, nil
		case "", ".":
			return s, errSyntax
		}
	}
	if s.whole = trimLeadingZeros(text[:point]); point < len(text) {
		if s.fraction = text[point+1:]; text[point] != '.' || countDigits(s.fraction) != len(s.fraction) {
			return s, errSyntax
		}
	}
	if len(s.whole) > maxDigits || len(s.fraction) > maxScale {
		return s, errOverflow
	}
	return s, nil
}

func countDigits(text []byte) int {
	for i, c := range text {
		if c-'0' > 9 {
			return i
		}
	}
	return len(text)
}

func trimLeadingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}

// digit is the digit that counts 10^power.
func (s *spelling) digit(power int) byte {
	switch {
	case power >= len(s.whole) || -power > len(s.fraction):
		return 0
	case power >= 0:
		return s.whole[len(s.whole)-1-power] - '0'
	}
	return s.fraction[-power-1] - '0'
}

// span gives the powers of ten of the first and last digits that are not 0. For zero, first < last.
func (s *spelling) span() (first, last int) {
	first, last = len(s.whole)-1, -len(s.fraction)
	for first >= last && s.digit(first) == 0 {
		first--
	}
	for last < first && s.digit(last) == 0 {
		last++
	}
	return first, last
}

// AppendKey appends printable text that is the same for equal numbers and sorts bytewise as they do.
func AppendKey(dst, text []byte) ([]byte, error) {
	s, err := split(text)
	first, last := s.span()
	switch {
	case err != nil:
		return dst, err
	case s.class == notANumber:
		return append(dst, '5'), nil
	case s.class == infinite && s.negative:
		return append(dst, '0'), nil
	case s.class == infinite:
		return append(dst, '4'), nil
	case first < last:
		return append(dst, '2'), nil
	}
	// The exponent takes three characters of six bits. A negative number has everything inverted.
	sign, exponent, invert := byte('3'), first+maxScale, byte(0)
	if s.negative {
		sign, exponent, invert = '1', ^exponent, 15
	}
	dst = append(dst, sign, '0'+byte(exponent>>12&63), '0'+byte(exponent>>6&63), '0'+byte(exponent&63))
	start, point := len(dst), len(s.whole)
	dst = append(dst, s.whole[:point-max(last, 0)]...)
	dst = append(dst, s.fraction[max(-first-1, 0):max(-last, 0)]...)
	if !s.negative {
		return dst, nil
	}
	for i := start; i < len(dst); i++ {
		dst[i] ^= invert
	}
	return append(dst, '~'), nil
}

// AppendBinary appends what numeric_send gives.
func AppendBinary(dst, text []byte) ([]byte, error) {
	s, err := split(text)
	if err != nil {
		return dst, err
	}
	// An infinity's scale is 32 on the wire: PostgreSQL reads it from the bits of its sign.
	const infiniteScale = 32
	sign, scale := 0, len(s.fraction)
	first, last := s.span()
	weight, groups := first>>2, first>>2-last>>2+1
	if first < last {
		weight, groups = 0, 0
	}
	switch {
	case s.class == notANumber:
		sign = 0xc000
	case s.class == infinite && s.negative:
		sign, scale = 0xf000, infiniteScale
	case s.class == infinite:
		sign, scale = 0xd000, infiniteScale
	case s.negative && groups > 0:
		sign = 0x4000
	}
	for _, field := range [...]int{groups, weight, sign, scale} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(field))
	}
	for i := range groups {
		var group uint16
		for j := groupDigits - 1; j >= 0; j-- {
			group = group*10 + uint16(s.digit((weight-i)*groupDigits+j))
		}
		dst = binary.BigEndian.AppendUint16(dst, group)
	}
	return dst, nil
}
