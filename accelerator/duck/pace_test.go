package duck

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRushEndsWithALongStatementOrALull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		told := make(chan bool, 10)
		p := &pace{tell: func(rush bool) { told <- rush }}
		run := func(statements int, each time.Duration) {
			for range statements {
				end := p.begin()
				time.Sleep(each)
				end()
			}
		}
		run(rushCredit-1, briefFor/2)
		require.Empty(t, told)
		run(mostCredit, briefFor/2)
		require.True(t, <-told)

		endLong := p.begin()
		run(mostCredit, briefFor/2)
		require.False(t, <-told)
		require.Empty(t, told, "brief statements take no workers from a long one")
		endLong()
		require.True(t, <-told)

		time.Sleep(2 * lull)
		run(1, 0)
		require.False(t, <-told)
		for range 100 {
			run(10, 0)
			run(1, 2*briefFor)
		}
		require.Empty(t, told, "long statements are too frequent")
	})
}
