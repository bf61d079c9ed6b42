package functions

import (
	"errors"
	"math"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
)

// errFloat stands for every error that PostgreSQL may raise over floats. The source then runs the query,
// and gives its own.
var errFloat = errors.New("a float overflows, underflows or is divided by zero")

func floatFunctions() []duck.Function {
	never := func(_, _ float64) bool { return false }
	return []duck.Function{
		floatOperator("float_add", func(a, b float64) float64 { return a + b }, never),
		floatOperator("float_sub", func(a, b float64) float64 { return a - b }, never),
		floatOperator("float_mul", func(a, b float64) float64 { return a * b }, func(a, b float64) bool { return a != 0 && b != 0 }),
		floatOperator("float_div", func(a, b float64) float64 { return a / b }, func(a, b float64) bool { return a != 0 && !math.IsInf(b, 0) }),
		mapping("float_round", capi.TypeDouble, capi.TypeDouble, func(x float64) (float64, error) { return math.RoundToEven(x), nil }),
		mapping("float_finite", capi.TypeDouble, capi.TypeDouble, func(x float64) (float64, error) { return x, requireFinite(x) }),
		mapping("float_narrow", capi.TypeDouble, capi.TypeFloat, func(x float64) (float32, error) {
			if narrow := float64(float32(x)); narrow == 0 && x != 0 || math.IsInf(narrow, 0) && !math.IsInf(x, 0) {
				return 0, errFloat
			}
			return float32(x), nil
		}),
		reduction("float_sum", capi.TypeFloat, func(values, _ []float32) (sum float32, err error) {
			sum = values[0]
			for _, x := range values[1:] {
				sum += x
			}
			return sum, requireFinite(float64(sum))
		}),
		deviations("float_deviations", func(product, pairs float64) float64 { return product / pairs }),
		deviations("float_codeviations", func(product, pairs float64) float64 { return product * (1 / pairs) }),
	}
}

func requireFinite(x float64) error {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return errFloat
	}
	return nil
}

// floatOperator is an operator with PostgreSQL's checks. nonzero says when a zero result is an underflow.
func floatOperator(name string, apply func(a, b float64) float64, nonzero func(a, b float64) bool) duck.Function {
	divides := name == "float_div"
	return duck.Function{
		Name: name, Parameters: []capi.Type{capi.TypeDouble, capi.TypeDouble}, Result: capi.TypeDouble,
		Call: func(in duck.Chunk, out *duck.Vector) error {
			left, right := duck.Values[float64](&in.Columns[0], in.Rows), duck.Values[float64](&in.Columns[1], in.Rows)
			results := duck.Values[float64](out, in.Rows)
			return strictly(in, out, func(row int) error {
				a, b := left[row], right[row]
				x := apply(a, b)
				if divides && b == 0 || x == 0 && nonzero(a, b) || math.IsInf(x, 0) && !math.IsInf(a, 0) && !math.IsInf(b, 0) {
					return errFloat
				}
				results[row] = x
				return nil
			})
		},
	}
}

// mapping is a function of one value of a fixed size.
func mapping[From, To any](name string, from, to capi.Type, apply func(From) (To, error)) duck.Function {
	return duck.Function{
		Name: name, Parameters: []capi.Type{from}, Result: to,
		Call: func(in duck.Chunk, out *duck.Vector) error {
			values, results := duck.Values[From](&in.Columns[0], in.Rows), duck.Values[To](out, in.Rows)
			return strictly(in, out, func(row int) (err error) {
				results[row], err = apply(values[row])
				return err
			})
		},
	}
}

// reduction is a function of two lists of one length, which are not empty and hold no NULL. One list serves as both.
func reduction[T any](name string, t capi.Type, reduce func(xs, ys []T) (T, error)) duck.Function {
	return duck.Function{
		Name: name, Variadic: true, Result: t,
		Call: func(in duck.Chunk, out *duck.Vector) error {
			return strictly(in, out, func(row int) (err error) {
				*duck.At[T](out, row), err = reduce(duck.List[T](&in.Columns[0], row), duck.List[T](&in.Columns[len(in.Columns)-1], row))
				return err
			})
		},
	}
}

// deviations sums the products of the distances from each mean by the Youngs-Cramer recurrence. PostgreSQL
// uses it too, with one way to share for a variance and another for a regression. DuckDB's method rounds differently.
func deviations(name string, share func(product, pairs float64) float64) duck.Function {
	return reduction(name, capi.TypeDouble, func(xs, ys []float64) (float64, error) {
		var sumX, sumY, total float64
		for i := range xs {
			n := float64(i + 1)
			if sumX, sumY = sumX+xs[i], sumY+ys[i]; i > 0 {
				total += float64(share((float64(xs[i]*n)-sumX)*(float64(ys[i]*n)-sumY), n*float64(i)))
			}
		}
		return total, requireFinite(sumX + sumY + total)
	})
}
