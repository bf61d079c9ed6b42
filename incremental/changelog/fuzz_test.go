package changelog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDecoders(f *testing.F) {
	f.Add(fragments(Record{Origin: "o", To: 2, Frames: AppendFrame(nil, []byte("T"))}, 9)[0])
	f.Add(AppendTuple(nil, 'N', [][]byte{[]byte("a"), nil}))
	f.Add([]byte("R\x00\x00\x00\x01s\x00t\x00d\x00\x01\x01c\x00\x00\x00\x00\x17\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if whole, _ := (assembler{}).add(data, 0); whole != nil {
			require.Equal(t, string(data[fragmentHeader:]), string(whole.body))
		}
		if record, err := decodeRecord(data); err == nil {
			require.Equal(t, data, record.encode())
		}
		if message, rest, err := CutFrame(data); err == nil {
			require.Equal(t, data, append(AppendFrame(nil, message), rest...))
		}
		values := make([][]byte, 2)
		if tag, rest, err := CutTuple(data, values); err == nil {
			require.Equal(t, data, append(AppendTuple(nil, tag, values), rest...))
		}
		if relation, err := ParseRelation(data); err == nil {
			require.Equal(t, len(relation.Columns) > 0, relation.Withhold(func(string) bool { return true }))
		}
		require.LessOrEqual(t, len(Truncated(data)), len(data)/4)
	})
}
