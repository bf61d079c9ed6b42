package tochar

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzGrain(f *testing.F) {
	for _, seed := range []string{"YYYY-MM", `FMDay "at" HH12 am`, "MI", "SS.MS", "FM", `"`, ""} {
		f.Add(seed, int64(1_700_000_000_123_456))
	}
	f.Fuzz(func(t *testing.T, text string, micros int64) {
		if format, ok := Parse(text); ok {
			moment := time.UnixMicro(micros).UTC()
			require.Equal(t, format.Append([]byte{}, moment), format.Append([]byte{}, moment.Truncate(format.Grain)))
		}
	})
}
