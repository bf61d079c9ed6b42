package functions

import (
	"slices"
	"sync"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
)

// Register adds all the functions to the connection's database.
func Register(conn *duck.Conn) error {
	for _, f := range slices.Concat(askFunctions(), numericFunctions(), jsonbFunctions(), floatFunctions(), rangeFunctions(),
		arrayFunctions(), inetFunctions(), collatedFunctions(), moneyFunctions(), percentileFunctions(),
		[]duck.Function{intervalDiv(), stepShift(), toChar(), output(), sortedItem(), joinSorted()}) {
		if err := conn.Register(f); err != nil {
			return err
		}
	}
	return registerExtremes(conn)
}

// textFunc computes one row's text, and may append it to room. nil is NULL.
type textFunc func(room []byte, in []duck.Vector, row int) ([]byte, error)

// textFunction returns a VARCHAR.
func textFunction(name string, compute textFunc, parameters ...capi.Type) duck.Function {
	return duck.Function{
		Name: name, Parameters: parameters, Result: capi.TypeVarchar,
		Call: func(in duck.Chunk, out *duck.Vector) error { return texts(in, out, compute) },
	}
}

func texts(in duck.Chunk, out *duck.Vector, compute textFunc) error {
	w, room := duck.NewWriter(out), make([]byte, 0, 128)
	defer w.Close()
	return strictly(in, out, func(row int) error {
		text, err := compute(room, in.Columns, row)
		w.Set(row, text)
		return err
	})
}

// ofText is a function from text to text, which may append its result to room. nil is NULL.
func ofText(name string, compute func(room, text []byte) []byte) duck.Function {
	return textFunction(name, func(room []byte, in []duck.Vector, row int) ([]byte, error) {
		return compute(room, in[0].Bytes(row)), nil
	}, capi.TypeVarchar)
}

// ofTexts is ofText with two operands.
func ofTexts(name string, compute func(room, a, b []byte) []byte) duck.Function {
	return textFunction(name, func(room []byte, in []duck.Vector, row int) ([]byte, error) {
		return compute(room, in[0].Bytes(row), in[1].Bytes(row)), nil
	}, capi.TypeVarchar, capi.TypeVarchar)
}

func testOfTexts(name string, test func(a, b []byte) bool) duck.Function {
	call := func(in duck.Chunk, out *duck.Vector) error {
		return strictly(in, out, func(row int) error {
			*duck.At[bool](out, row) = test(in.Columns[0].Bytes(row), in.Columns[1].Bytes(row))
			return nil
		})
	}
	return duck.Function{Name: name, Parameters: []capi.Type{capi.TypeVarchar, capi.TypeVarchar}, Result: capi.TypeBoolean, Call: call}
}

// scratch holds the parts of a chunk's lists until their number is known.
var scratch = sync.Pool{New: func() any { return new([][]byte) }}

// listFunction cuts a text into a list of texts. cut appends them, with nil for NULL.
func listFunction(name string, cut func(parts [][]byte, text []byte) ([][]byte, error)) duck.Function {
	call := func(in duck.Chunk, out *duck.Vector) error {
		kept, _ := scratch.Get().(*[][]byte)
		all := (*kept)[:0]
		defer func() {
			clear(all)
			*kept = all
			scratch.Put(kept)
		}()
		lists := duck.Values[duck.ListEntry](out, in.Rows)
		clear(lists)
		err := strictly(in, out, func(row int) (err error) {
			start := len(all)
			all, err = cut(all, in.Columns[0].Bytes(row))
			lists[row] = duck.ListEntry{Offset: uint64(start), Length: uint64(len(all) - start)}
			return err
		})
		if err != nil {
			return err
		}
		elements, err := out.Elements(len(all))
		if err != nil {
			return err
		}
		w := duck.NewWriter(&elements)
		defer w.Close()
		for i, element := range all {
			w.Set(i, element)
		}
		return nil
	}
	return duck.Function{Name: name, Parameters: []capi.Type{capi.TypeVarchar}, Result: capi.TypeVarchar, List: true, Call: call}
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
