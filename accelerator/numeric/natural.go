package numeric

import (
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"
	"strconv"
)

// wordDigits is the most decimal digits that always fit 64 bits.
const wordDigits = 19

// natural is a whole number: in 128 bits where it fits, which needs no allocation, else in large.
type natural struct {
	high, low uint64
	large     *big.Int
}

var smallPowers = func() (powers [2*wordDigits + 1]natural) {
	powers[0].low = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1].mul(natural{low: 10})
	}
	return powers
}()

func powerOfTen(n int) natural {
	if n < len(smallPowers) {
		return smallPowers[n]
	}
	return fromBig(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
}

func fromBig(n *big.Int) natural {
	if n.BitLen() > 128 {
		return natural{large: n}
	}
	var b [16]byte
	n.FillBytes(b[:])
	return natural{high: binary.BigEndian.Uint64(b[:]), low: binary.BigEndian.Uint64(b[8:])}
}

// fromDigits reads two runs of digits as one number.
func fromDigits(first, second []byte) natural {
	if len(first)+len(second) > 2*wordDigits {
		n, _ := new(big.Int).SetString(string(first)+string(second), 10)
		return fromBig(n)
	}
	var high, low uint64
	for _, run := range [...][]byte{first, second} {
		for _, digit := range run {
			spill, product := bits.Mul64(low, 10)
			sum, carry := bits.Add64(product, uint64(digit-'0'), 0)
			high, low = high*10+spill+carry, sum
		}
	}
	return natural{high: high, low: low}
}

func (a natural) big() *big.Int {
	if a.large != nil {
		return a.large
	}
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], a.high)
	binary.BigEndian.PutUint64(b[8:], a.low)
	return new(big.Int).SetBytes(b[:])
}

func (a natural) isZero() bool { return a == natural{} }

func (a natural) compare(b natural) int {
	switch {
	case a.large != nil || b.large != nil:
		return a.big().Cmp(b.big())
	case a.high != b.high:
		return cmp.Compare(a.high, b.high)
	}
	return cmp.Compare(a.low, b.low)
}

func (a natural) add(b natural) natural {
	low, carry := bits.Add64(a.low, b.low, 0)
	high, carry := bits.Add64(a.high, b.high, carry)
	if carry != 0 || a.large != nil || b.large != nil {
		return fromBig(new(big.Int).Add(a.big(), b.big()))
	}
	return natural{high: high, low: low}
}

// sub needs a >= b.
func (a natural) sub(b natural) natural {
	if a.large != nil {
		return fromBig(new(big.Int).Sub(a.large, b.big()))
	}
	low, borrow := bits.Sub64(a.low, b.low, 0)
	return natural{high: a.high - b.high - borrow, low: low}
}

func (a natural) mul(b natural) natural {
	if b.high != 0 {
		a, b = b, a
	}
	spill, low := bits.Mul64(a.low, b.low)
	over, upper := bits.Mul64(a.high, b.low)
	high, carry := bits.Add64(upper, spill, 0)
	if over|carry|b.high != 0 || a.large != nil || b.large != nil {
		return fromBig(new(big.Int).Mul(a.big(), b.big()))
	}
	return natural{high: high, low: low}
}

func (a natural) divide(b natural) (quotient, remainder natural) {
	if b.high != 0 || a.large != nil || b.large != nil {
		q, r := new(big.Int).QuoRem(a.big(), b.big(), new(big.Int))
		return fromBig(q), fromBig(r)
	}
	if a.high < b.low {
		low, rest := bits.Div64(a.high, a.low, b.low)
		return natural{low: low}, natural{low: rest}
	}
	low, rest := bits.Div64(a.high%b.low, a.low, b.low)
	return natural{high: a.high / b.low, low: low}, natural{low: rest}
}

func (a natural) divideDown(b natural) natural {
	quotient, _ := a.divide(b)
	return quotient
}

// length counts the digits.
func (a natural) length() int {
	if a.large != nil {
		return len(a.appendDigits(nil))
	}
	width := bits.Len64(a.low)
	if a.high != 0 {
		width = 64 + bits.Len64(a.high)
	}
	// 1233/4096 is just under the logarithm of 2.
	n := width * 1233 >> 12
	if a.compare(smallPowers[n]) >= 0 {
		n++
	}
	return n
}

// divideRounding rounds a half up.
func (a natural) divideRounding(b natural) natural {
	quotient, remainder := a.divide(b)
	if remainder.compare(b.sub(remainder)) >= 0 {
		return quotient.add(natural{low: 1})
	}
	return quotient
}

// shift appends n zeros.
func (a natural) shift(n int) natural {
	if n == 0 {
		return a
	}
	return a.mul(powerOfTen(n))
}

func (a natural) appendDigits(dst []byte) []byte {
	switch {
	case a.large != nil:
		return append(dst, a.large.String()...)
	case a.high == 0:
		return strconv.AppendUint(dst, a.low, 10)
	}
	var digits [3 * wordDigits]byte
	at := len(digits)
	for a.high != 0 {
		var rest natural
		a, rest = a.divide(smallPowers[wordDigits])
		for range wordDigits {
			at--
			digits[at], rest.low = '0'+byte(rest.low%10), rest.low/10
		}
	}
	return append(strconv.AppendUint(dst, a.low, 10), digits[at:]...)
}
