package numeric

import "errors"

var errFormula = errors.New("a formula's steps do not match its operands")

// Evaluate computes a formula in postfix notation, and uses up its operands. The steps are:
//
//	.          the next operand
//	+ - * / %  arithmetic
//	r t        round and trunc, to the places that the second operand gives
//	f c s n a  floor, ceil, square root, negation and abs
//	q          the square, which a variance needs with all its digits
func Evaluate(steps []byte, operands []Number) (_ Number, err error) {
	// The stack never outgrows the operands read, so it takes their place.
	top, read := -1, 0
	for _, step := range steps {
		switch {
		case step == '.' && read < len(operands):
			top++
			operands[top], read = operands[read], read+1
		case binaries[step] != nil && top > 0:
			top--
			if operands[top], err = binaries[step](operands[top], operands[top+1]); err != nil {
				return nan, err
			}
		case unaries[step] != nil && top >= 0:
			operands[top] = unaries[step](operands[top])
		default:
			return nan, errFormula
		}
	}
	if top != 0 {
		return nan, errFormula
	}
	return operands[0], nil
}

var binaries = [256]func(a, b Number) (Number, error){
	'+': add, '-': subtract, '*': multiply, '/': divide, '%': modulo,
	'r': func(a, places Number) (Number, error) { return a.rescale(places.whole(), natural.divideRounding) },
	't': func(a, places Number) (Number, error) { return a.rescale(places.whole(), natural.divideDown) },
}

var unaries = [256]func(Number) Number{
	'f': func(a Number) Number { return a.toWhole(a.negative) },
	'c': func(a Number) Number { return a.toWhole(!a.negative) },
	's': root,
	'n': func(a Number) Number { a.negative = !a.negative; return a },
	'q': func(a Number) Number { return Number{a.class, false, 2 * a.scale, a.digits.mul(a.digits)} },
	'a': func(a Number) Number { a.negative = false; return a },
}
