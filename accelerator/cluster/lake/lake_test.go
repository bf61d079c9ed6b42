package lake

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/cluster/iceberg"
	"accelproxy/accelerator/cluster/warehouse"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

func TestLayersStayFewAndCheap(t *testing.T) {
	const bytesPerRow, base = 30, 100_000_000
	random := rand.New(rand.NewPCG(1, 1))
	for _, deleting := range []int64{0, 1} {
		var layers []*layer
		for range 20 {
			layers = append(layers, &layer{Rows: base / 20, Bytes: base / 20 * bytesPerRow})
		}
		var written, rewritten int64
		for range 20_000 {
			rows := random.Int64N(10_000)
			layers, written = append(layers, &layer{Rows: rows, Deletes: rows * deleting, Bytes: rows * bytesPerRow}), written+rows
			for first, end := due(layers, busyRatio); first < end; first, end = due(layers, busyRatio) {
				merged := new(layer)
				for _, l := range layers[first:end] {
					merged.Rows, merged.Deletes = merged.Rows+l.Rows, merged.Deletes+l.Deletes
				}
				if first == 0 {
					merged.Rows, merged.Deletes = merged.Rows-merged.Deletes, 0
				}
				merged.Bytes, rewritten = merged.Rows*bytesPerRow, rewritten+merged.Rows
				layers = slices.Replace(layers, first, end, merged)
			}
			small := slices.DeleteFunc(slices.Clone(layers), func(l *layer) bool { return l.Bytes >= largeBytes && l.Deletes == 0 })
			require.LessOrEqual(t, len(small), 10)
		}
		require.Less(t, rewritten, 30*written)
	}
}

func TestAViewKeepsItsFiles(t *testing.T) {
	files, err := warehouse.Open(warehouse.Config{Location: t.TempDir()})
	require.NoError(t, err)
	catalog, err := iceberg.OpenCatalog(pgtest.New(t).URL, "iceberg")
	require.NoError(t, err)
	defer catalog.Close()
	s, err := Open(Config{Parts: Parts{Catalog: catalog, Warehouse: files}, Dir: t.TempDir() + "/a [b]*'", Buckets: 2, Logger: slog.New(slog.DiscardHandler),
		Owner: func(context.Context) (string, error) { return "test", nil }})
	require.NoError(t, err)
	defer s.Close()
	s.stop()
	numbers := table.Table{Name: "numbers", Columns: []table.Column{{Number: 1, Type: pgtype.Int4OID}}, Key: []int{0}, Distribution: 1}
	for i := range 3 {
		require.NoError(t, table.Transact(t.Context(), s, func(tx table.Tx) error {
			if i == 0 {
				require.NoError(t, tx.Create(numbers))
			}
			return tx.Insert(numbers, table.Text, make([]replica.Column, 1), table.Each([]table.Row{{[]byte(strconv.Itoa(i))}}))
		}))
	}
	remaining := func() (names []string) {
		for i := range s.garbage {
			s.garbage[i].since = time.Time{}
		}
		require.NoError(t, s.expire(t.Context()))
		damaged, err := s.Audit(t.Context())
		require.NoError(t, err)
		require.Empty(t, damaged)
		names, err = files.List(t.Context(), s.Namespace())
		require.NoError(t, err)
		return names
	}
	view := s.View(numbers.Name)
	require.NoError(t, view.Publish(t.Context()))
	old := view.versions[numbers.Name]
	require.NoError(t, s.compact(t.Context(), old, old.layers))
	require.Subset(t, remaining(), append(old.needs(), old.listName(), old.metadataName()))
	view.Close()
	require.ElementsMatch(t, s.current[numbers.Name].needs(), remaining())
	require.EqualValues(t, 3, s.current[numbers.Name].layers[0].Rows)
}
