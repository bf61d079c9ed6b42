package functions

import (
	"errors"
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
