package groom

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/duck"
	"accelproxy/accelerator/store"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// sorted is a table with places, beside a model of it. A row is its number as c1, a text as c2, and a value as c3.
type sorted struct {
	*testing.T
	conn   *duck.Conn
	store  *Store
	table  table.Table
	values map[int]int
	random *rand.Rand
}

const sortedRows = 5*duck.RowGroup + 1000

func newSorted(t *testing.T, key []int) *sorted {
	db, err := duck.Open(duck.Options{Path: filepath.Join(t.TempDir(), "copy")})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	inner, err := store.New(db)
	require.NoError(t, err)
	t.Cleanup(inner.Close)
	s := &sorted{T: t, store: Observe(inner, nil), values: map[int]int{}, random: rand.New(rand.NewPCG(1, 1)), table: table.Table{Name: "t", Key: key,
		Columns: []table.Column{{Number: 1, Type: pgtype.Int4OID}, {Number: 2, Type: pgtype.TextOID}, {Number: 3, Type: pgtype.Int4OID}}}}
	s.conn, err = db.Connect()
	require.NoError(t, err)
	t.Cleanup(s.conn.Close)
	s.exec(fmt.Sprintf("CREATE TABLE t AS SELECT i::INTEGER AS c1, 'it''s ' || i %% 3 AS c2, (i * 7919 %% %d)::INTEGER AS c3 FROM range(%[1]d) r(i) ORDER BY c3", sortedRows))
	for i := range sortedRows {
		s.values[i] = i * 7919 % sortedRows
	}
	_, err = buildPlaces(t.Context(), s.conn, s.table)
	require.NoError(t, err)
	require.NoError(t, s.store.restorePlaces(s.conn))
	return s
}

func (s *sorted) exec(sql string) {
	_, err := s.conn.Exec(s.Context(), sql)
	require.NoError(s, err)
}

func (s *sorted) row(id int) table.Row {
	return table.Row{[]byte(strconv.Itoa(id)), fmt.Appendf(nil, "it's %d", id%3), []byte(strconv.Itoa(s.values[id]))}
}

// change looks up and deletes those of some rows that exist, and then adds most of them anew.
func (s *sorted) change(ids []int) {
	var keys []table.Row
	var deletions []table.Deletion
	want, got := map[int]string{}, map[int]string{}
	for _, id := range ids {
		if value, ok := s.values[id]; ok {
			key := s.row(id)[:len(s.table.Key)]
			want[len(keys)], keys, deletions = strconv.Itoa(value), append(keys, key), append(deletions, table.Deletion{Key: key, Count: 1})
		}
	}
	require.NoError(s, table.Transact(s.Context(), s.store, func(tx table.Tx) error {
		require.NoError(s, tx.Lookup(s.table, keys, []int{2}, func(i int, values table.Row) error {
			got[i] += string(values[0])
			return nil
		}))
		require.Equal(s, want, got)
		deleted, err := tx.Delete(s.table, deletions)
		require.NoError(s, err)
		require.EqualValues(s, len(keys), deleted)
		return tx.Insert(s.table, table.Text, make([]replica.Column, 3), func(add func(table.Row) error) error {
			for _, id := range ids {
				if delete(s.values, id); s.random.IntN(4) > 0 {
					s.values[id] = s.random.IntN(sortedRows)
					require.NoError(s, add(s.row(id)))
				}
			}
			return nil
		})
	}))
}

// churn returns how many searches have missed so far. Its batches mix rows that are changed often with any others.
func (s *sorted) churn() int64 {
	for round := range 25 {
		ids := make([]int, []int{1, 3, 60, 8, 3000}[round%5])
		for i := range ids {
			ids[i] = s.random.IntN([]int{20, sortedRows + 1000}[s.random.IntN(2)])
		}
		s.change(slices.Compact(slices.Sorted(slices.Values(ids))))
		if round%8 == 7 {
			s.exec("CHECKPOINT")
		}
	}
	var sum int64
	for id, value := range s.values {
		sum += int64(id+1) * int64(value+1)
	}
	stored, err := s.conn.Count(s.Context(), "SELECT sum((c1 + 1)::BIGINT * (c3 + 1))::BIGINT FROM t")
	require.NoError(s, err)
	require.Equal(s, sum, stored)
	return s.store.placed(s.table).Places.Misses.Load()
}

func TestRandomChangesFindTheirRowsWhereverThePlacesPoint(t *testing.T) {
	for _, key := range [][]int{{0}, {0, 1}} {
		s := newSorted(t, key)
		require.Zero(t, s.churn(), "the places serve")
		// Each place now holds another key's row.
		s.exec("CREATE OR REPLACE TABLE t AS FROM t ORDER BY c3 DESC")
		require.Positive(t, s.churn())

		rekeyed := s.table
		rekeyed.Key = []int{2}
		require.Nil(t, s.store.placed(rekeyed).Places)
		require.NoError(t, table.Transact(t.Context(), s.store, func(tx table.Tx) error { return tx.Drop("t") }))
		names, err := s.store.Tables()
		require.NoError(t, err)
		require.NotContains(t, names, placesPrefix+"t")
	}
}
