package iceberg

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

// The hashes are those of Appendix B in Iceberg's specification.
func TestBucket(t *testing.T) {
	for hash, value := range map[int32][]byte{2017239379: AppendLong(nil, 34), -500754589: AppendDecimal(nil, 0, 1420), 1210000089: []byte("iceberg")} {
		require.Equal(t, int(hash&math.MaxInt32)%1000, Bucket(value, 1000))
	}
	for n, want := range map[int64][]byte{0: {0}, -1: {0xff}, 127: {0x7f}, 128: {0, 0x80}, -128: {0x80}, -129: {0xff, 0x7f}} {
		require.Equal(t, want, AppendDecimal(nil, n>>63, uint64(n)))
	}
}
