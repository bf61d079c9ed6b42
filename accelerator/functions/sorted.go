package functions

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	capi "github.com/duckdb/duckdb-go-bindings"

	"accelproxy/accelerator/duck"
)

// sortedItem takes a text and what create_sort_key gives, and packs the key and the text, each behind its length.
// The result is not UTF-8, so it is fit only for string_agg.
func sortedItem() duck.Function {
	f := textFunction("sorted_item", func(room []byte, in []duck.Vector, row int) ([]byte, error) {
		if key := &in[1]; key.Type.ID == capi.TypeBigInt {
			room = binary.BigEndian.AppendUint64(append(room, 8), *duck.At[uint64](key, row))
		} else {
			room = pack(room, key.Bytes(row))
		}
		return pack(room, in[0].Bytes(row)), nil
	}, capi.TypeVarchar)
	f.Variadic = true
	return f
}

func pack(dst, part []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
}

func unpack(packed []byte) (part, rest []byte) {
	length, n := binary.Uvarint(packed)
	return packed[n:][:length], packed[n:][length:]
}

// joinSorted sorts a run of those items, and joins their texts by its second argument. That is several times
// faster than DuckDB's ordered string_agg.
func joinSorted() duck.Function {
	call := func(in duck.Chunk, out *duck.Vector) error {
		var starts []int
		joined := []byte{}
		return texts(in, out, func(_ []byte, in []duck.Vector, row int) ([]byte, error) {
			items := in[0].Bytes(row)
			starts, joined = starts[:0], joined[:0]
			for rest := items; len(rest) > 0; _, rest = unpack(rest) {
				starts = append(starts, len(items)-len(rest))
				_, rest = unpack(rest)
			}
			slices.SortFunc(starts, func(a, b int) int {
				keyA, _ := unpack(items[a:])
				keyB, _ := unpack(items[b:])
				return cmp.Or(bytes.Compare(keyA, keyB), a-b)
			})
			for i, start := range starts {
				if i > 0 {
					joined = append(joined, in[1].Bytes(row)...)
				}
				_, rest := unpack(items[start:])
				text, _ := unpack(rest)
				joined = append(joined, text...)
			}
			return joined, nil
		})
	}
	return duck.Function{Name: "join_sorted", Parameters: []capi.Type{capi.TypeVarchar, capi.TypeVarchar}, Result: capi.TypeVarchar, Call: call}
}
