package collation

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// backwards is as far from the rough order as a locale can be.
type backwards struct{ provider }

func (backwards) compare(a, b []byte) int { return bytes.Compare(bytes.ToLower(b), bytes.ToLower(a)) }

func TestRanksFollowTheLocaleAlone(t *testing.T) {
	c, random := &Collation{provider: backwards{}}, rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 2, 30, 2000} {
		for _, shared := range []string{"", "https://example.org/"} {
			texts := make([][]byte, size)
			for i := range texts {
				texts[i] = []byte(shared)
				for range random.IntN(6) {
					texts[i] = append(texts[i], pieces[random.IntN(len(pieces))]...)
				}
			}
			distinct := slices.CompactFunc(slices.SortedFunc(slices.Values(texts), c.Compare), bytes.Equal)
			ranks := c.Ranks(texts)
			require.Len(t, ranks, size)
			for i, rank := range ranks {
				require.Equal(t, distinct[rank], texts[i])
			}
		}
	}
}
