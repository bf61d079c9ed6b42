package accelerator_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/replica"
	"accelproxy/priority"
)

const (
	endlessScan   = "SELECT sum(hash(i)) FROM range(1000000000000) r(i)"
	endlessResult = "SELECT i FROM range(1000000000000) r(i)"
)

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 30*time.Second, 5*time.Millisecond)
}

func awaitCounts(t *testing.T, node replica.Accelerator, queued, running [4]int) {
	t.Helper()
	eventually(t, func() bool {
		status, err := node.Status(t.Context())
		return err == nil && status.Queued == queued && status.Running == running
	})
}

func TestSnapshotIsFixedByPin(t *testing.T) {
	node, keeper := serve(t, priority.Limits{})
	exec(t, node, "CREATE TABLE t AS SELECT 1 AS v")
	snapshot := pin(t, node)
	exec(t, node, "UPDATE t SET v = 2")
	for reader, want := range map[replica.Snapshot]string{snapshot: "1", pin(t, node): "2"} {
		got, err := read(t.Context(), reader, oneColumn("SELECT v FROM t"))
		require.NoError(t, err)
		require.Equal(t, []string{want}, lines(got))
		reader.Close()
	}
	eventually(t, func() bool { return keeper.pins.Load() == 0 })
}

func TestRefusalsAndFailuresDiffer(t *testing.T) {
	node, _ := serve(t, priority.Limits{})
	_, err := node.Pin(t.Context(), replica.PinRequest{Tables: []replica.Want{{OID: 1}}})
	requireRefusal(t, err, replica.NotAccelerated)
	for _, sql := range []string{"SELECT missing", "SELECT 1, 2", "SELECT [1]", "CREATE TABLE t (v INTEGER)"} {
		_, err = run(t.Context(), node, oneColumn(sql))
		require.Error(t, err, sql)
		require.NotErrorAs(t, err, new(*replica.Refusal), sql)
	}
}

func TestCancelFreesEverything(t *testing.T) {
	node, keeper := serve(t, priority.Limits{})
	cause := errors.New("statement timeout")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 100*time.Millisecond, cause)
	defer cancel()
	_, err := run(ctx, node, oneColumn(endlessScan))
	require.ErrorIs(t, err, cause)
	awaitCounts(t, node, [4]int{}, [4]int{})
	eventually(t, func() bool { return keeper.pins.Load() == 0 })
}

func TestPausedReaderHoldsNoSlot(t *testing.T) {
	node, _ := serve(t, priority.Limits{Slots: 1})
	snapshot := pin(t, node)
	cursor, err := snapshot.Query(oneColumn(endlessResult))
	require.NoError(t, err)
	_, err = cursor.Next(t.Context())
	require.NoError(t, err)
	_, err = snapshot.Query(oneColumn("SELECT 1"))
	require.ErrorIs(t, err, replica.ErrUnfinished)
	_, err = run(t.Context(), node, oneColumn("SELECT 1"))
	require.NoError(t, err)
	for range 100 {
		_, err = cursor.Next(t.Context())
		require.NoError(t, err)
	}
}

func TestFullQueueIsAFailure(t *testing.T) {
	node, _ := serve(t, priority.Limits{Slots: 1, Waiting: 1})
	for range 2 {
		_, err := pin(t, node).Query(oneColumn(endlessScan))
		require.NoError(t, err)
	}
	awaitCounts(t, node, [4]int{priority.Low: 1}, [4]int{priority.Low: 1})
	query := oneColumn("SELECT 1")
	_, err := run(t.Context(), node, query)
	require.ErrorContains(t, err, "queue is full")
	query.Priority = priority.Critical
	_, err = run(t.Context(), node, query)
	require.NoError(t, err)
}

func BenchmarkSmallQuery(b *testing.B) {
	node, _ := serve(b, priority.Limits{})
	for b.Loop() {
		_, err := run(b.Context(), node, oneColumn("SELECT 1"))
		require.NoError(b, err)
	}
}

func BenchmarkFiveMillionRows(b *testing.B) {
	node, _ := serve(b, priority.Limits{})
	exec(b, node, `CREATE TABLE t AS SELECT i, (i / 7)::DECIMAL(15, 2), i / 3, TIMESTAMP '2020-01-01' + to_seconds(i), md5(i::VARCHAR)
		FROM range(5000000) r(i)`)
	for b.Loop() {
		snapshot := pin(b, node)
		cursor, err := snapshot.Query(replica.Query{SQL: "FROM t", Columns: make([]replica.Encoding, 5)})
		for err == nil {
			_, err = cursor.Next(b.Context())
		}
		require.ErrorIs(b, err, io.EOF)
	}
}
