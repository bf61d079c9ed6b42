package functions

import (
	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/numeric"
)

func numericFunctions() []duck.Function {
	return []duck.Function{
		arithmetic("num_add", numeric.Add),
		arithmetic("num_sub", numeric.Sub),
		arithmetic("num_mul", numeric.Mul),
		arithmetic("num_div", numeric.Div),
		arithmetic("num_mod", numeric.Mod),
		rounding("num_round", numeric.Round),
		rounding("num_trunc", numeric.Trunc),
		textFunction("num_key", func(room []byte, in []duck.Vector, row int) ([]byte, error) {
			return numeric.AppendKey(room, in[0].Bytes(row))
		}),
		textFunction("num_sqrt", func(room []byte, in []duck.Vector, row int) ([]byte, error) {
			n, err := numeric.Parse(in[0].Bytes(row))
			if err != nil {
				return nil, err
			}
			return numeric.Root(n).Append(room)
		}),
		textFunction("num_sum", func(room []byte, in []duck.Vector, row int) ([]byte, error) {
			list := in[0].Bytes(row)
			if len(list) == 0 {
				return nil, nil
			}
			sum, err := numeric.Sum(list)
			if err != nil {
				return nil, err
			}
			return sum.Append(room)
		}),
	}
}

func arithmetic(name string, operator func(a, b numeric.Number) (numeric.Number, error)) duck.Function {
	return onNumber(name, capi.TypeVarchar, func(a numeric.Number, second *duck.Vector, row int) (numeric.Number, error) {
		b, err := numeric.Parse(second.Bytes(row))
		if err != nil {
			return b, err
		}
		return operator(a, b)
	})
}

func rounding(name string, round func(a numeric.Number, places int) (numeric.Number, error)) duck.Function {
	return onNumber(name, capi.TypeInteger, func(a numeric.Number, places *duck.Vector, row int) (numeric.Number, error) {
		return round(a, int(*duck.At[int32](places, row)))
	})
}

func onNumber(name string, second capi.Type, compute func(numeric.Number, *duck.Vector, int) (numeric.Number, error)) duck.Function {
	return textFunction(name, func(room []byte, in []duck.Vector, row int) ([]byte, error) {
		n, err := numeric.Parse(in[0].Bytes(row))
		if err == nil {
			n, err = compute(n, &in[1], row)
		}
		if err != nil {
			return nil, err
		}
		return n.Append(room)
	}, second)
}
