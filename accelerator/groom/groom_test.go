package groom

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental/table"
)

func TestCurveVisitsEveryCellByStepsOfOne(t *testing.T) {
	const side = 1 << gridBits
	cells := make([][]int, side*side)
	for x := range side {
		for y := range side {
			cells[hilbert([]uint32{uint32(x), uint32(y)})] = []int{x, y}
		}
	}
	require.False(t, slices.ContainsFunc(cells, func(cell []int) bool { return cell == nil }))
	for i, cell := range cells[1:] {
		dx, dy := cell[0]-cells[i][0], cell[1]-cells[i][1]
		require.Equal(t, 1, dx*dx+dy*dy)
	}
}

func TestPick(t *testing.T) {
	u := usage{queries: 100, filtered: map[int16]int{1: 20, 2: 50, 3: 35, 4: 31}}
	require.Equal(t, []int16{2, 3}, u.pick(nil))
	require.Equal(t, []int16{1, 2}, u.pick([]int16{1}), "a key in use is not given up lightly")
	require.Equal(t, []int16{9}, (&usage{queries: 100}).pick([]int16{9}))
}

func TestJournalKeepsTheNetEffectWithinItsBound(t *testing.T) {
	key, row := table.Row{[]byte("1")}, table.Row{[]byte("1"), make([]byte, journalBytes/4)}
	var j journal
	for range 10 {
		j.add(change{key: key, count: 1})
		j.add(change{key: key, row: row})
	}
	require.NoError(t, j.err)
	for _, e := range j.entries {
		require.Equal(t, 1, e.Count)
		require.Len(t, e.rows, 1)
	}
	for range 3 {
		j.add(change{key: key, row: row})
	}
	require.ErrorIs(t, j.err, errBusy)
}
