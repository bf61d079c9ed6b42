package functions

import (
	"errors"
	"slices"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/jsonb"
)

var errNotObjects = errors.New("records must be an array of objects")

func jsonbFunctions() []duck.Function {
	const text = capi.TypeVarchar
	return []duck.Function{
		ofTexts("jsonb_field", func(_, doc, key []byte) []byte { return jsonb.Field(doc, key) }),
		ofTexts("jsonb_field_text", func(_, doc, key []byte) []byte { return jsonb.Text(jsonb.Field(doc, key)) }),
		ofTexts("pgjson_field", func(_, doc, key []byte) []byte { return jsonb.RawField(doc, key) }),
		ofTexts("pgjson_field_text", func(_, doc, key []byte) []byte { return jsonb.RawText(jsonb.RawField(doc, key)) }),
		textFunction("jsonb_element", func(_ []byte, in []duck.Vector, row int) ([]byte, error) {
			return jsonb.Element(in[0].Bytes(row), int(*duck.At[int32](&in[1], row))), nil
		}, text, capi.TypeInteger),
		ofText("jsonb_text", func(_, doc []byte) []byte { return jsonb.Text(doc) }),
		ofText("jsonb_key", jsonb.AppendKey),
		ofText("jsonb_member_name", func(_, member []byte) []byte {
			name, _ := jsonb.Split(member)
			return jsonb.Text(name)
		}),
		ofText("jsonb_member_value", func(_, member []byte) []byte {
			_, value := jsonb.Split(member)
			return value
		}),
		testOfTexts("jsonb_has", jsonb.Has), testOfTexts("jsonb_contains", jsonb.Contains),
		listFunction("jsonb_elements", func(parts [][]byte, doc []byte) ([][]byte, error) {
			if !jsonb.IsArray(doc) {
				return parts, errors.New("cannot extract elements from a scalar or an object")
			}
			return slices.AppendSeq(parts, jsonb.Elements(doc)), nil
		}),
		listFunction("jsonb_objects", func(parts [][]byte, doc []byte) ([][]byte, error) {
			if !jsonb.IsArray(doc) {
				return parts, errNotObjects
			}
			for element := range jsonb.Elements(doc) {
				if parts = append(parts, element); !jsonb.IsObject(element) {
					return parts, errNotObjects
				}
			}
			return parts, nil
		}),
		listFunction("jsonb_members", func(parts [][]byte, doc []byte) ([][]byte, error) {
			if !jsonb.IsObject(doc) {
				return parts, errors.New("cannot extract members from a scalar or an array")
			}
			return slices.AppendSeq(parts, jsonb.Members(doc)), nil
		}),
	}
}
