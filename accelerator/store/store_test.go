package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/duck"
)

func inMemory(tb testing.TB) *Store {
	db, err := duck.Open(duck.Options{})
	require.NoError(tb, err)
	tb.Cleanup(db.Close)
	s, err := New(db)
	require.NoError(tb, err)
	tb.Cleanup(s.Close)
	return s
}

// The conversions and the matching of rows are tested against PostgreSQL, in package incremental.
func TestSavedValuesOutliveCompaction(t *testing.T) {
	s := inMemory(t)
	for i, pair := range [][2]string{{"a", "old"}, {"b", "it's"}, {"a", "newer"}, {"a", "newest"}} {
		if i == 2 {
			s.saves.Store(compactAfter)
		}
		tx, err := s.Begin(t.Context())
		require.NoError(t, err)
		require.NoError(t, tx.Save(pair[0], []byte(pair[1])))
		require.NoError(t, tx.Commit())
		tx.Close()
	}
	saved, err := s.Saved()
	require.NoError(t, err)
	require.Equal(t, map[string][]byte{"a": []byte("newest"), "b": []byte("it's")}, saved)
	stored, err := s.strings("SELECT estimated_size::VARCHAR FROM duckdb_tables()")
	require.NoError(t, err)
	require.Equal(t, [][]string{{"3"}}, stored, "two rows from the compaction, and one since")
}
