package jsonb

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParts(f *testing.F) {
	for _, seed := range []string{`{"a": [1.50, "b"], "bb": {}}`, `{"a`, `["\`, `"`, "1.", "{:}"} {
		f.Add([]byte(seed), []byte("a"))
	}
	f.Fuzz(func(t *testing.T, doc, key []byte) {
		parts := append(slices.Collect(Elements(doc)), Field(doc, key), Element(doc, -1), RawField(doc, key))
		if IsObject(doc) {
			for member := range Members(doc) {
				name, value := Split(member)
				parts = append(parts, name, value)
			}
			require.Equal(t, Field(doc, key) != nil, Has(doc, key))
		}
		for _, part := range parts {
			require.Contains(t, string(doc), string(part))
		}
		require.LessOrEqual(t, len(AppendKey(nil, doc)), len(doc))
	})
}
