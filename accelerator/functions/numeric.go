package functions

import (
	"bytes"
	"errors"
	"math/bits"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/encode"
	"accelproxy/accelerator/numeric"
	"accelproxy/internal/replica"
)

// The significant digits that PostgreSQL keeps of a float.
const float4Digits, float8Digits = 6, 15

var errUnfit = errors.New("a number does not fit 128 bits")

// numericFunctions, but for num_square and num_sum, take the steps of a formula and then its operands. They differ in the form
// of the result.
func numericFunctions() []duck.Function {
	text := func(name string, write func(n numeric.Number, room []byte) ([]byte, error)) duck.Function {
		return formula(duck.Function{Name: name, Result: capi.TypeVarchar}, func(in duck.Chunk, out *duck.Vector) error {
			w, room := duck.NewWriter(out), make([]byte, 0, 128)
			defer w.Close()
			return evaluate(in, out, func(row int, n numeric.Number) error {
				text, err := write(n, room)
				w.Set(row, text)
				return err
			})
		})
	}
	return []duck.Function{
		text("num_text", numeric.Number.Append),
		text("num_key", func(n numeric.Number, room []byte) ([]byte, error) {
			text, err := n.Append(room)
			if err != nil {
				return nil, err
			}
			return numeric.AppendKey(text[len(text):], text)
		}),
		formula(duck.Function{Name: "num_digits", Result: capi.TypeHugeInt}, digits),
		formula(duck.Function{Name: "num_addend", Fields: []duck.Field{
			{Name: "high", Type: capi.TypeBigInt}, {Name: "low", Type: capi.TypeUBigInt}, {Name: "scale", Type: capi.TypeInteger},
			{Name: "rest", Type: capi.TypeVarchar},
		}}, addend),
		{
			Name: "num_square", Parameters: []capi.Type{capi.TypeBigInt, capi.TypeUBigInt}, Call: square,
			Fields: []duck.Field{{Name: "w0", Type: capi.TypeUBigInt}, {Name: "w1", Type: capi.TypeUBigInt}, {Name: "w2", Type: capi.TypeUBigInt}, {Name: "w3", Type: capi.TypeUBigInt}},
		},
		textFunction("num_sum", func(room []byte, in []duck.Vector, row int) ([]byte, error) {
			sum, err := numeric.Sum(in[0].Bytes(row))
			if err != nil {
				return nil, err
			}
			return sum.Append(room)
		}, capi.TypeVarchar),
	}
}

func formula(f duck.Function, call func(duck.Chunk, *duck.Vector) error) duck.Function {
	f.Parameters, f.Variadic, f.Call = []capi.Type{capi.TypeVarchar}, true, call
	return f
}

// evaluate reuses what it can of the row before: constants and a window's sums come again and again.
func evaluate(in duck.Chunk, out *duck.Vector, store func(row int, n numeric.Number) error) error {
	steps, columns := in.Columns[0].Bytes(0), in.Columns[1:]
	operands, stack := make([]numeric.Number, len(columns)), make([]numeric.Number, len(columns))
	var result numeric.Number
	before := -1
	return strictly(in, out, func(row int) (err error) {
		same := before >= 0
		for i := range columns {
			v := &columns[i]
			if before >= 0 && v.Type.ID == capi.TypeVarchar && bytes.Equal(v.Bytes(row), v.Bytes(before)) {
				continue
			}
			n, err := operand(v, row)
			if err != nil {
				return err
			}
			same, operands[i] = same && n == operands[i], n
		}
		if before = row; !same {
			copy(stack, operands)
			if result, err = numeric.Evaluate(steps, stack); err != nil {
				return err
			}
		}
		return store(row, result)
	})
}

func operand(v *duck.Vector, row int) (numeric.Number, error) {
	switch v.Type.ID {
	case capi.TypeVarchar:
		return numeric.Parse(v.Bytes(row))
	case capi.TypeFloat:
		return numeric.Float(float64(*duck.At[float32](v, row)), float4Digits), nil
	case capi.TypeDouble:
		return numeric.Float(*duck.At[float64](v, row), float8Digits), nil
	case capi.TypeDecimal, capi.TypeSmallInt, capi.TypeInteger, capi.TypeBigInt, capi.TypeHugeInt:
		return encode.Number(v, row), nil
	default:
		return numeric.Number{}, errors.New("an operand is not a number")
	}
}

// digits leaves out the point.
func digits(in duck.Chunk, out *duck.Vector) error {
	return evaluate(in, out, func(row int, n numeric.Number) error {
		high, low, ok := n.Unscaled(n.Scale())
		if !ok {
			return errUnfit
		}
		*duck.At[duck.Int128](out, row) = duck.Int128{High: high, Low: low}
		return nil
	})
}

// addend splits a number for DuckDB's own sum: the two halves of its digits at replica.AddendScale, and its scale.
// A number that does not fit those is left as text.
func addend(in duck.Chunk, out *duck.Vector) error {
	highs, lows, scales, rests := out.Field(0), out.Field(1), out.Field(2), out.Field(3)
	w := duck.NewWriter(&rests)
	defer w.Close()
	err := evaluate(in, out, func(row int, n numeric.Number) (err error) {
		high, low, ok := n.Unscaled(replica.AddendScale)
		var rest []byte
		scale := n.Scale()
		if !ok {
			rest, err = n.Append(nil)
			scale = 0
		}
		*duck.At[int64](&highs, row), *duck.At[uint64](&lows, row), *duck.At[int32](&scales, row) = high, low, int32(scale)
		w.Set(row, rest)
		return err
	})
	passNulls(in.Rows, out, &highs, &lows, &scales, &rests)
	return err
}

// square takes an addend's halves, and gives the four words of its square, the least first.
func square(in duck.Chunk, out *duck.Vector) error {
	words := [...]duck.Vector{out.Field(0), out.Field(1), out.Field(2), out.Field(3)}
	defer passNulls(in.Rows, out, &words[0], &words[1], &words[2], &words[3])
	return strictly(in, out, func(row int) error {
		signed, low := *duck.At[int64](&in.Columns[0], row), *duck.At[uint64](&in.Columns[1], row)
		high := uint64(signed)
		if signed < 0 {
			var borrow uint64
			low, borrow = bits.Sub64(0, low, 0)
			high = -high - borrow
		}
		w1, w0 := bits.Mul64(low, low)
		w3, w2 := bits.Mul64(high, high)
		// An addend has 127 bits, so its high half can be doubled.
		upper, lower := bits.Mul64(2*high, low)
		w1, carry := bits.Add64(w1, lower, 0)
		w2, carry = bits.Add64(w2, upper, carry)
		for i, word := range [...]uint64{w0, w1, w2, w3 + carry} {
			*duck.At[uint64](&words[i], row) = word
		}
		return nil
	})
}

// passNulls makes the fields of a NULL struct NULL, as DuckDB expects.
func passNulls(rows int, out *duck.Vector, fields ...*duck.Vector) {
	for row := range rows {
		if !out.Valid(row) {
			for _, field := range fields {
				field.SetNull(row)
			}
		}
	}
}
