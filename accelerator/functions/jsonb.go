package functions

import (
	"errors"
	"slices"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/jsonb"
)

func jsonbFunctions() []duck.Function {
	return []duck.Function{
		textFunction("jsonb_field", func(_ []byte, in []duck.Vector, row int) ([]byte, error) {
			return jsonb.Field(in[0].Bytes(row), in[1].Bytes(row)), nil
		}, capi.TypeVarchar),
		textFunction("jsonb_element", func(_ []byte, in []duck.Vector, row int) ([]byte, error) {
			return jsonb.Element(in[0].Bytes(row), int(*duck.At[int32](&in[1], row))), nil
		}, capi.TypeInteger),
		textFunction("jsonb_text", func(_ []byte, in []duck.Vector, row int) ([]byte, error) {
			return jsonb.Text(in[0].Bytes(row)), nil
		}),
		{Name: "jsonb_has", Parameters: []capi.Type{capi.TypeVarchar, capi.TypeVarchar}, Result: capi.TypeBoolean, Call: jsonbHas},
		{Name: "jsonb_elements", Parameters: []capi.Type{capi.TypeVarchar}, Result: capi.TypeVarchar, List: true, Call: jsonbElements},
	}
}

func jsonbHas(in duck.Chunk, out *duck.Vector) error {
	return strictly(in, out, func(row int) error {
		*duck.At[bool](out, row) = jsonb.Has(in.Columns[0].Bytes(row), in.Columns[1].Bytes(row))
		return nil
	})
}

func jsonbElements(in duck.Chunk, out *duck.Vector) error {
	var all [][]byte
	lists := duck.Values[duck.ListEntry](out, in.Rows)
	clear(lists)
	err := strictly(in, out, func(row int) error {
		doc, start := in.Columns[0].Bytes(row), len(all)
		if !jsonb.IsArray(doc) {
			return errors.New("cannot extract elements from a scalar or an object")
		}
		all = slices.AppendSeq(all, jsonb.Elements(doc))
		lists[row] = duck.ListEntry{Offset: uint64(start), Length: uint64(len(all) - start)}
		return nil
	})
	if err != nil {
		return err
	}
	elements, err := out.Elements(len(all))
	if err != nil {
		return err
	}
	for i, element := range all {
		elements.SetBytes(i, element)
	}
	return nil
}
