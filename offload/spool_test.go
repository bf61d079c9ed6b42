package offload

import (
	"io"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/budget"
	"accelproxy/internal/wire"
)

func TestSpoolsShareTheBudgets(t *testing.T) {
	numbers := func(from int) (batch wire.Batch) {
		for n := range 5000 {
			batch.Append([]byte(strconv.Itoa(from + n)))
		}
		return batch
	}
	budget.SetLimits(200<<10, 400<<10)
	defer budget.SetLimits(budget.DefaultMemory, budget.DefaultDisk)
	first, second := spool{dir: t.TempDir()}, spool{dir: t.TempDir()}
	var want, got wire.Batch
	for i := range 4 {
		require.NoError(t, first.put(numbers(i*5000)))
		want.Extend(numbers(i * 5000))
	}
	require.NotEmpty(t, first.held)
	require.NotNil(t, first.file)
	var err error
	for i := 0; i < 4 && err == nil; i++ {
		err = second.put(numbers(0))
	}
	require.ErrorIs(t, err, errNoRoom)
	var sorting unsorted
	require.ErrorIs(t, sorting.add(numbers(0), 1), errBulky)

	for batch, err := first.take(); err != io.EOF; batch, err = first.take() { //nolint:errorlint // take returns it bare.
		require.NoError(t, err)
		got.Extend(batch)
	}
	require.Equal(t, want, got)
	first.close()
	second.close()
	memory, disk := budget.Used()
	require.Zero(t, memory+disk)
}
