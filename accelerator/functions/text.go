package functions

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/encode"
	"accelproxy/internal/tochar"
)

// output prints a value as the type with a given OID does.
func output() duck.Function {
	return duck.Function{
		Name: "pg_output", Parameters: []capi.Type{capi.TypeInteger}, Variadic: true, Result: capi.TypeVarchar,
		Call: func(in duck.Chunk, out *duck.Vector) error {
			write := encode.Text(in.Columns[1].Type, *duck.At[uint32](&in.Columns[0], 0))
			return texts(in, out, func(room []byte, in []duck.Vector, row int) ([]byte, error) { return write(room, &in[1], row) })
		},
	}
}

// toChar takes a constant format. It gives NULL for a year that the format does not cover.
func toChar() duck.Function {
	call := func(in duck.Chunk, out *duck.Vector) error {
		format, ok := tochar.Parse(string(in.Columns[1].Bytes(0)))
		if !ok {
			return errors.New("the format has an unknown key")
		}
		// Neighbouring rows are often of one day.
		var text []byte
		var from, to int64
		return texts(in, out, func(room []byte, in []duck.Vector, row int) ([]byte, error) {
			if micros := *duck.At[int64](&in[0], row); micros < from || micros >= to {
				start := time.UnixMicro(micros).UTC().Truncate(format.Grain)
				from, to, text = start.UnixMicro(), start.UnixMicro()+format.Grain.Microseconds(), format.Append(room, start)
			}
			return text, nil
		})
	}
	return duck.Function{Name: "pg_to_char", Parameters: []capi.Type{capi.TypeTimestamp, capi.TypeVarchar}, Result: capi.TypeVarchar, Call: call}
}

// joinSorted does the work of an ordered string_agg several times faster than DuckDB. It takes items that NULs
// separate, each a sort key, a space and a value, and joins the values by its second argument.
func joinSorted() duck.Function {
	type item struct {
		key, value []byte
		place      int
	}
	call := func(in duck.Chunk, out *duck.Vector) error {
		var items []item
		joined := []byte{}
		return texts(in, out, func(_ []byte, in []duck.Vector, row int) ([]byte, error) {
			items = items[:0]
			for text := range bytes.SplitSeq(in[0].Bytes(row), []byte{0}) {
				key, value, _ := bytes.Cut(text, []byte{' '})
				items = append(items, item{key, value, len(items)})
			}
			slices.SortFunc(items, func(a, b item) int { return cmp.Or(bytes.Compare(a.key, b.key), a.place-b.place) })
			joined = append(joined[:0], items[0].value...)
			for _, item := range items[1:] {
				joined = append(append(joined, in[1].Bytes(row)...), item.value...)
			}
			return joined, nil
		})
	}
	return duck.Function{Name: "join_sorted", Parameters: []capi.Type{capi.TypeVarchar, capi.TypeVarchar}, Result: capi.TypeVarchar, Call: call}
}
