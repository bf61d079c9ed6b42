package functions

import (
	"bytes"
	"fmt"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/dustin/go-humanize"

	"accelproxy/accelerator/duck"
)

func moneyFunctions() []duck.Function {
	return []duck.Function{
		{Name: "money_cents", Parameters: []capi.Type{capi.TypeVarchar}, Result: capi.TypeBigInt, Call: func(in duck.Chunk, out *duck.Vector) error {
			return strictly(in, out, func(row int) error {
				*duck.At[int64](out, row) = cents(in.Columns[0].Bytes(row))
				return nil
			})
		}},
		// It prints as the C locale does.
		textFunction("money_text", func(room []byte, in []duck.Vector, row int) ([]byte, error) {
			n := *duck.At[int64](&in[0], row)
			whole, fraction := n/100, n%100
			if n < 0 {
				room, whole, fraction = append(room, '-'), -whole, -fraction
			}
			return fmt.Appendf(room, "$%s.%02d", humanize.Comma(whole), fraction), nil
		}, capi.TypeBigInt),
	}
}

// cents reads money as any locale prints it: with all its digits, and a minus or parentheses if it is negative.
func cents(text []byte) (n int64) {
	for _, c := range text {
		if c-'0' <= 9 {
			n = 10*n + int64(c-'0')
		}
	}
	if bytes.ContainsAny(text, "-(") {
		return -n
	}
	return n
}
