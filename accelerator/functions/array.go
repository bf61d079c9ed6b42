package functions

import (
	"bytes"
	"slices"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/internal/array"
)

func arrayFunctions() []duck.Function {
	const text = capi.TypeVarchar
	return []duck.Function{
		ofText("pgarray_quote", array.Quote), ofTexts("pgarray_split", splitToArray), ofTexts("pgarray_join", joinArray),
		listFunction("pgarray_elements", func(parts [][]byte, a []byte) ([][]byte, error) {
			return slices.AppendSeq(parts, array.Elements(a)), nil
		}),
		textFunction("pgarray_element", arrayElement, text, capi.TypeInteger),
		{Name: "pgarray_size", Parameters: []capi.Type{text}, Result: capi.TypeInteger, Call: arraySize},
		{Name: "pgarray_has", Parameters: []capi.Type{text, text}, Result: capi.TypeBoolean, Call: arrayHas},
	}
}

// splitToArray is string_to_array, for a separator that is not empty.
func splitToArray(room, text, separator []byte) []byte {
	if len(text) == 0 {
		return append(room, "{}"...)
	}
	room = append(room, '{')
	for part := range bytes.SplitSeq(text, separator) {
		room = append(append(room, array.Quote(room[len(room):], part)...), ',')
	}
	return append(room[:len(room)-1], '}')
}

// joinArray is array_to_string, which leaves out NULLs.
func joinArray(room, elements, separator []byte) []byte {
	var before []byte
	for element := range array.Elements(elements) {
		if element != nil {
			room, before = append(append(room, before...), element...), separator
		}
	}
	return room
}

// arrayElement counts from 1.
func arrayElement(_ []byte, in []duck.Vector, row int) ([]byte, error) {
	place := int(*duck.At[int32](&in[1], row))
	for element := range array.Elements(in[0].Bytes(row)) {
		if place--; place == 0 {
			return element, nil
		}
	}
	return nil, nil
}

func arraySize(in duck.Chunk, out *duck.Vector) error {
	return strictly(in, out, func(row int) error {
		size := int32(0)
		for range array.Elements(in.Columns[0].Bytes(row)) {
			size++
		}
		*duck.At[int32](out, row) = size
		return nil
	})
}

// arrayHas is NULL where only a NULL element could be the one.
func arrayHas(in duck.Chunk, out *duck.Vector) error {
	return strictly(in, out, func(row int) error {
		wanted, found, unknown := in.Columns[1].Bytes(row), false, false
		for element := range array.Elements(in.Columns[0].Bytes(row)) {
			if element == nil {
				unknown = true
			} else if found = bytes.Equal(element, wanted); found {
				break
			}
		}
		if *duck.At[bool](out, row) = found; unknown && !found {
			out.SetNull(row)
		}
		return nil
	})
}
