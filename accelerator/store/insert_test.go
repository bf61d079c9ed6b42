package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

func numericOf(precision, scale int32) table.Column {
	return table.Column{Type: pgtype.NumericOID, Modifier: precision<<16 + scale + 4}
}

var edges = map[table.Column][]string{
	{Type: pgtype.BoolOID}:      {"t", "f"},
	{Type: pgtype.Int2OID}:      {"-32768", "32767"},
	{Type: pgtype.Int4OID}:      {"-2147483648", "2147483647"},
	{Type: pgtype.Int8OID}:      {"-9223372036854775808", "9223372036854775807"},
	{Type: pgtype.Float4OID}:    {"-0", "0", "NaN", "-Infinity", "1e-45", "0.1"},
	{Type: pgtype.Float8OID}:    {"-0", "0", "NaN", "Infinity", "5e-324", "0.1"},
	{Type: pgtype.DateOID}:      {"infinity", "-infinity", "4713-01-01 BC", "5874897-12-31"},
	{Type: pgtype.TimeOID}:      {"00:00:00", "24:00:00", "12:00:00.000001"},
	{Type: pgtype.TimestampOID}: {"infinity", "-infinity", "4713-01-01 00:00:00 BC", "2024-02-29 01:02:03.000004"},
	{Type: pgtype.IntervalOID}:  {"1 mon", "30 days", "-178000000 years +00:00:00.000001"},
	{Type: pgtype.UUIDOID}:      {"00000000-0000-0000-0000-000000000001", "ffffffff-0000-0000-8000-000000000000"},
	{Type: pgtype.TextOID}:      {"", "it's $1", "ünïcödé, and more than twelve bytes", strings.Repeat("x", 1<<16)},
	numericOf(4, 2):             {"-99.99", "0.01"},
	numericOf(9, 0):             {"-999999999", "999999999"},
	numericOf(18, 18):           {"-0.999999999999999999", "0.000000000000000001"},
	numericOf(38, 10):           {"-9999999999999999999999999999.9999999999", "-1.0000000000", "922337203.6854775808"},
}

// Few rows travel as a parameter, and many through an appender.
func TestFewRowsAreStoredAndFoundAsManyAre(t *testing.T) {
	s := inMemory(t)
	for column, values := range edges {
		column.Number = 1
		few := table.Table{Name: "few", Columns: []table.Column{column}, Key: []int{0}, Duplicates: true}
		many, log := few, table.Table{Name: "log", Columns: []table.Column{{Type: pgtype.Int2OID}, column}}
		many.Name = "many"
		rows := []table.Row{{nil}}
		for _, value := range values {
			rows = append(rows, table.Row{[]byte(value)})
		}
		listed := func(name string) string {
			list, err := s.strings(fmt.Sprintf("SELECT coalesce(string_agg(c1::VARCHAR, '|' ORDER BY rowid), '') FROM %s", name))
			require.NoError(t, err)
			return list[0][0]
		}
		require.NoError(t, table.Transact(t.Context(), s, func(tx table.Tx) error {
			for _, each := range []table.Table{few, many, log} {
				require.NoError(t, tx.Drop(each.Name))
				require.NoError(t, tx.Create(each))
			}
			for _, row := range rows {
				require.NoError(t, tx.Insert(few, table.Text, make([]replica.Column, 1), table.Each([]table.Row{row})))
			}
			return tx.Insert(many, table.Text, make([]replica.Column, 1), table.Each(append(slices.Repeat(rows[:1], duck.MostValues), rows...)))
		}))
		want := listed("many")
		require.Equal(t, want, listed("few"), column)
		require.NoError(t, table.Transact(t.Context(), s, func(tx table.Tx) error {
			for _, row := range rows {
				deleted, err := tx.DeleteInto(many, []table.Deletion{{Key: row, Count: 1}}, log)
				require.NoError(t, err)
				require.EqualValues(t, 1, deleted, "%.40s", row[0])
			}
			return nil
		}))
		require.Empty(t, listed("many"), column)
		require.Equal(t, want, listed("log"), column)
	}
}

// A plan that was kept would have the table's old bounds, or the old table, built in.
func TestRepeatedStatementsFollowTheTable(t *testing.T) {
	s := newSorted(t, []int{0})
	for i, id := range []int{5, 1 << 30, -1 << 30, 6} {
		s.change([]int{id})
		s.change([]int{id})
		if i == 1 {
			s.exec("CREATE OR REPLACE TABLE t AS SELECT 'first' AS other, * FROM t")
		}
	}
	rows, err := s.conn.Count(t.Context(), "SELECT count(*) FROM t")
	require.NoError(t, err)
	require.EqualValues(t, len(s.values), rows)
}
