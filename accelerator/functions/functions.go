package functions

import (
	"slices"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
)

// Register adds all the functions to the connection's database.
func Register(conn *duck.Conn) error {
	for _, f := range slices.Concat(askFunctions(), numericFunctions(), jsonbFunctions(), floatFunctions(), rangeFunctions(),
		[]duck.Function{stepShift()}) {
		if err := conn.Register(f); err != nil {
			return err
		}
	}
	return nil
}

// textFunc computes one row's text, and may append it to room. nil is NULL.
type textFunc func(room []byte, in []duck.Vector, row int) ([]byte, error)

// textFunction returns a VARCHAR. Its first parameter is one too.
func textFunction(name string, compute textFunc, more ...capi.Type) duck.Function {
	return duck.Function{
		Name: name, Parameters: append([]capi.Type{capi.TypeVarchar}, more...), Result: capi.TypeVarchar,
		Call: func(in duck.Chunk, out *duck.Vector) error {
			room := make([]byte, 0, 128)
			return strictly(in, out, func(row int) error {
				text, err := compute(room, in.Columns, row)
				if err == nil {
					out.SetNative(row, text)
				}
				return err
			})
		},
	}
}

// strictly gives NULL where any argument is NULL, and visits the other rows.
func strictly(in duck.Chunk, out *duck.Vector, visit func(row int) error) error {
	for row := range in.Rows {
		valid := true
		for i := range in.Columns {
			valid = valid && in.Columns[i].Valid(row)
		}
		if !valid {
			out.SetNull(row)
		} else if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}
