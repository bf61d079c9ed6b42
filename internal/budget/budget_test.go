package budget

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLargeClaimsLeaveRoomForSmallOnes(t *testing.T) {
	SetLimits(6400, 0)
	defer SetLimits(DefaultMemory, DefaultDisk)
	var large, second, small Memory
	require.False(t, large.Grow(4801))
	require.True(t, large.Grow(4800))
	require.False(t, second.Grow(101))
	require.True(t, small.Grow(100))
	require.False(t, small.Grow(1), "it would be a large one")
	require.False(t, new(Disk).Grow(1))
	large.Release()
	large.Release()
	require.True(t, second.Grow(101))
	second.Release()
	small.Release()
	used, _ := Used()
	require.Zero(t, used)
}
