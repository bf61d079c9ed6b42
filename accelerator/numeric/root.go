package numeric

import "math/big"

// root is the square root of a finite number that is not negative, rounded to the number's own scale. That
// is how PostgreSQL takes a standard deviation from a variance.
func root(a Number) Number {
	// One more digit decides the rounding.
	longer := fromBig(new(big.Int).Sqrt(a.digits.shift(a.Scale() + 2).big()))
	a.digits = longer.divideRounding(powerOfTen(1))
	return a
}
