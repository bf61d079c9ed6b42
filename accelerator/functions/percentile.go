package functions

import (
	"cmp"
	"errors"
	"math"
	"slices"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
)

// percentileFunctions take a fraction, whether the order descends, and a list without NULL or NaN.
func percentileFunctions() []duck.Function {
	return []duck.Function{
		percentile("integer_percentile_disc", capi.TypeBigInt, discrete[int64]),
		percentile("float_percentile_disc", capi.TypeDouble, discrete[float64]),
		percentile("float_percentile_cont", capi.TypeDouble, continuous),
		percentile("integer_percentile_floor", capi.TypeBigInt, neighbour(math.Floor)),
		percentile("integer_percentile_ceil", capi.TypeBigInt, neighbour(math.Ceil)),
	}
}

// ranked gives the value at a place in an order, from zero.
type ranked[T any] func(place float64) T

func discrete[T any](fraction, count float64, at ranked[T]) T {
	return at(max(math.Ceil(fraction*count), 1) - 1)
}

func neighbour(round func(float64) float64) func(_, _ float64, _ ranked[int64]) int64 {
	return func(fraction, count float64, at ranked[int64]) int64 { return at(round(fraction * (count - 1))) }
}

func continuous(fraction, count float64, at ranked[float64]) float64 {
	place, share := math.Modf(fraction * (count - 1))
	low := at(place)
	if share == 0 {
		return low
	}
	// The conversion keeps Go from fusing the product with the sum.
	return low + float64(share*(at(place+1)-low))
}

func percentile[T cmp.Ordered](name string, t capi.Type, choose func(fraction, count float64, at ranked[T]) T) duck.Function {
	return duck.Function{
		Name: name, Parameters: []capi.Type{capi.TypeDouble, capi.TypeBoolean}, Variadic: true, Result: t,
		Call: func(in duck.Chunk, out *duck.Vector) error {
			var values []T
			return strictly(in, out, func(row int) error {
				fraction, descends := *duck.At[float64](&in.Columns[0], row), *duck.At[bool](&in.Columns[1], row)
				// Other functions read the same list.
				if values = append(values[:0], duck.List[T](&in.Columns[2], row)...); len(values) == 0 || !(fraction >= 0 && fraction <= 1) {
					return errors.New("a percentile needs values, and a fraction from 0 to 1")
				}
				*duck.At[T](out, row) = choose(fraction, float64(len(values)), func(place float64) T {
					if descends {
						return nth(values, len(values)-1-int(place))
					}
					return nth(values, int(place))
				})
				return nil
			})
		},
	}
}

// nth is the value that sorting would put at an index. It reorders the values, and takes linear time unless
// its pivots are bad again and again.
func nth[T cmp.Ordered](values []T, index int) T {
	const few, mostRounds = 16, 64
	for round := 0; len(values) > few && round < mostRounds; round++ {
		a, b, c := values[len(values)/4], values[len(values)/2], values[len(values)/4*3]
		pivot, left, right := max(min(a, b), min(max(a, b), c)), 0, len(values)-1
		for left <= right {
			for values[left] < pivot {
				left++
			}
			for values[right] > pivot {
				right--
			}
			if left <= right {
				values[left], values[right] = values[right], values[left]
				left, right = left+1, right-1
			}
		}
		switch {
		case index <= right:
			values = values[:right+1]
		case index >= left:
			values, index = values[left:], index-left
		default:
			return values[index]
		}
	}
	slices.Sort(values)
	return values[index]
}
