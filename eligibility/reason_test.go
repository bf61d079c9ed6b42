package eligibility

import (
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCatchLogsOnlyBugs(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	caught := func(work func()) (err error) {
		defer Catch(&err)
		work()
		return nil
	}
	require.ErrorIs(t, caught(func() { Abandon(io.EOF) }), io.EOF)
	require.Empty(t, log.String())

	var none []int
	require.ErrorContains(t, caught(func() { none[0]++ }), "internal error")
	require.Contains(t, log.String(), "index out of range")
	require.Contains(t, log.String(), "reason_test.go")
}
