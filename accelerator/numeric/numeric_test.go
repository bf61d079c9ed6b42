package numeric

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzEvaluate(f *testing.F) {
	f.Add("../", "1", "-3.00")
	f.Add("..rf", ".5", "-2")
	f.Add("..%n", "NaN", "18446744073709551616")
	f.Add(".s.t", "2.000", "1")
	f.Fuzz(func(t *testing.T, steps, first, second string) {
		a, errA := Parse([]byte(first))
		b, errB := Parse([]byte(second))
		result, err := Evaluate([]byte(steps), []Number{a, b})
		if errA != nil || errB != nil || err != nil {
			return
		}
		text, err := result.Append(nil)
		require.NoError(t, err)
		again, err := Parse(text)
		require.NoError(t, err)
		same, err := again.Append(nil)
		require.NoError(t, err)
		require.Equal(t, string(text), string(same))
	})
}
