package encode

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
)

// floatFormat describes float4 or float8.
type floatFormat struct {
	size, mantissaBits int
	// Values from small up to large are printed without an exponent.
	small, large float64
}

var (
	float4 = floatFormat{32, 24, float64(float32(1e-4)), 1e6}
	float8 = floatFormat{64, 53, 1e-4, 1e15}
)

func (f floatFormat) append(dst []byte, x float64) []byte {
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return append(dst, "NaN"...)
	case math.IsInf(x, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(x, -1):
		return append(dst, "-Infinity"...)
	case size == 0x1p-12 && f.size == 32:
		// The one value whose last digit is a tie that strconv does not round to even.
		return strconv.AppendFloat(dst, x, 'f', 11, 64)
	case size == 0 || size >= f.small && size < f.large:
		return strconv.AppendFloat(dst, x, 'f', -1, f.size)
	}
	// Go takes a shorter decimal that lies exactly between two floats. PostgreSQL prints more digits.
	start := len(dst)
	dst = strconv.AppendFloat(dst, x, 'e', -1, f.size)
	digits, halfway := f.inspect(dst[start:])
	for ; halfway; digits++ {
		dst = strconv.AppendFloat(dst[:start], x, 'e', digits, f.size)
		_, halfway = f.inspect(dst[start:])
	}
	return dst
}

// inspect counts the digits of d.ddde+dd, and reports whether it is an integer halfway between two floats.
// Such a number has exactly one significant bit more than a float holds.
func (f floatFormat) inspect(text []byte) (digits int, halfway bool) {
	mantissa, exponent, _ := bytes.Cut(text, []byte{'e'})
	var odd uint64
	for _, c := range mantissa {
		if c >= '0' {
			odd, digits = odd*10+uint64(c-'0'), digits+1
		}
	}
	power, _ := strconv.Atoi(string(exponent))
	fives := power - digits + 1
	for odd >>= bits.TrailingZeros64(odd); fives > 0 && bits.Len64(odd) <= f.mantissaBits; fives-- {
		odd *= 5
	}
	return digits, fives == 0 && bits.Len64(odd) == f.mantissaBits+1
}
