package array

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzElements(f *testing.F) {
	for _, seed := range []string{"", "NULL", "a b", `{"a\`, `{"`, "[0:1]={a,NULL}", `\"`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		require.LessOrEqual(t, len(slices.Collect(Elements(text))), len(text))
		quoted := string(Quote(nil, text))
		got := slices.Collect(Elements([]byte("{" + quoted + ",NULL," + quoted + "}")))
		require.Equal(t, [][]byte{append([]byte{}, text...), nil, append([]byte{}, text...)}, got)
	})
}
