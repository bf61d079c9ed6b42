package store

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// sorted is a table in no order of its key, beside a model of it. A row is its number as c1, a text as c2, and a value as c3.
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
	inner, err := New(db)
	require.NoError(t, err)
	t.Cleanup(inner.Close)
	s := &sorted{T: t, store: inner, values: map[int]int{}, random: rand.New(rand.NewPCG(1, 1)), table: table.Table{Name: "t", Key: key, Duplicates: len(key) == 3,
		Columns: []table.Column{{Number: 1, Type: pgtype.Int4OID}, {Number: 2, Type: pgtype.TextOID}, {Number: 3, Type: pgtype.Int4OID}}}}
	s.conn, err = db.Connect()
	require.NoError(t, err)
	t.Cleanup(s.conn.Close)
	s.exec(fmt.Sprintf("CREATE TABLE t AS SELECT i::INTEGER AS c1, 'it''s ' || i %% 3 AS c2, (i * 7919 %% %d)::INTEGER AS c3 FROM range(%[1]d) r(i) ORDER BY c3", sortedRows))
	for i := range sortedRows {
		s.values[i] = i * 7919 % sortedRows
	}
	return s
}

func (s *sorted) buildIndex() *index {
	s.store.builders.Wait()
	s.store.searched(s.table, 1, time.Hour)
	s.store.builders.Wait()
	ix := s.store.indexOf(s.table)
	require.NotNil(s, ix)
	return ix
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

// churn has batches that mix rows that are changed often with any others.
func (s *sorted) churn() {
	for round := range 10 {
		ids := make([]int, []int{1, 3, 60, 8, 3000}[round%5])
		for i := range ids {
			ids[i] = s.random.IntN([]int{20, sortedRows + 1000}[s.random.IntN(2)])
		}
		s.change(slices.Compact(slices.Sorted(slices.Values(ids))))
	}
	var sum int64
	for id, value := range s.values {
		sum += int64(id+1) * int64(value+1)
	}
	stored, err := s.conn.Count(s.Context(), "SELECT sum((c1 + 1)::BIGINT * (c3 + 1))::BIGINT FROM t")
	require.NoError(s, err)
	require.Equal(s, sum, stored)
}

func TestRandomChangesFindTheirRowsWhereverTheIndexPoints(t *testing.T) {
	for _, key := range [][]int{{0}, {0, 1}, {0, 1, 2}} {
		s := newSorted(t, key)
		ix := s.buildIndex()
		s.churn()
		require.Same(t, ix, s.store.indexOf(s.table), "it has missed no row")
		require.GreaterOrEqual(t, ix.hits, 8)
		s.exec("CREATE OR REPLACE TABLE t AS FROM t ORDER BY c3 DESC")
		s.churn()
		require.NotSame(t, ix, s.store.indexOf(s.table))

		s.buildIndex()
		require.NoError(t, table.Transact(t.Context(), s.store, func(tx table.Tx) error { return tx.Drop("t") }))
		require.Zero(t, indexBytes.Load())
	}
}

func TestDuplicatesThatTheIndexLacks(t *testing.T) {
	s := newSorted(t, []int{0, 1, 2})
	s.exec("INSERT INTO t SELECT -1, NULL, i % 2 FROM range(200) r(i)")
	for _, count := range []int{2, 2 * mostDuplicates} {
		s.buildIndex()
		require.NoError(t, table.Transact(t.Context(), s.store, func(tx table.Tx) error {
			deleted, err := tx.Delete(s.table, []table.Deletion{{Key: table.Row{[]byte("-1"), nil, []byte("0")}, Count: count},
				{Key: table.Row{[]byte("-1"), nil, []byte("1")}, Count: 1}})
			require.EqualValues(t, count+1, deleted)
			return err
		}))
	}
}

func TestDuplicatesThatComeAndGoAreFoundByTheIndex(t *testing.T) {
	s := newSorted(t, []int{0, 1, 2})
	log := table.Table{Name: "log", Columns: []table.Column{{Type: pgtype.Int2OID}, s.table.Columns[2]}}
	s.exec("CREATE TABLE log (c0 SMALLINT, c3 INTEGER); INSERT INTO t SELECT -1, NULL, i % 2 FROM range(20) r(i)")
	ix, left := s.buildIndex(), [2]int{10, 10}
	row := func(value int) table.Row { return table.Row{[]byte("-1"), nil, []byte(strconv.Itoa(value))} }
	var moved int64
	for range 40 {
		from := s.random.IntN(2)
		count := min(1+s.random.IntN(3), left[from])
		left[from], left[1-from], moved = left[from]-count, left[1-from]+count, moved+int64(count)
		require.NoError(t, table.Transact(t.Context(), s.store, func(tx table.Tx) error {
			deleted, err := tx.DeleteInto(s.table, []table.Deletion{{Key: row(from), Count: count}}, log)
			require.NoError(t, err)
			require.EqualValues(t, count, deleted)
			return tx.Insert(s.table, table.Text, make([]replica.Column, 3), table.Each(slices.Repeat([]table.Row{row(1 - from)}, count)))
		}))
	}
	require.Same(t, ix, s.store.indexOf(s.table), "it has missed no row")
	found, err := s.conn.Strings(t.Context(), "SELECT count(*)::VARCHAR, sum(c3)::VARCHAR, (SELECT (-sum(c0))::VARCHAR FROM log) FROM t WHERE c1 = -1")
	require.NoError(t, err)
	require.Equal(t, [][]string{{"20", strconv.Itoa(left[1]), fmt.Sprint(moved)}}, found)
}
