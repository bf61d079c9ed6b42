package store

import (
	"testing"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// FuzzValues requires that any bytes are either stored or refused by name, as each type and in each format.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{
		"-12.50", "NaN", "0044-03-15 BC", "2024-03-10 02:30:01.5+00", "24:00:00", "-1 years 3 days -00:00:01.5", "infinity",
		"00000000-0000-0000-0000-000000000001", "\x00\x01\x00\x00\x40\x00\x00\x02\x00\x07", "\x7f\xff\xff\xff\xff\xff\xff\xfe", "",
	} {
		f.Add([]byte(seed))
	}
	s := inMemory(f)
	columns := []table.Column{{Type: pgtype.NumericOID, Modifier: 12<<16 + 2 + 4}, {Type: pgtype.NumericOID, Modifier: 38<<16 + 10 + 4}}
	for _, oid := range []uint32{
		pgtype.BoolOID, pgtype.Int2OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.NumericOID, pgtype.DateOID, pgtype.TimeOID,
		pgtype.TimestamptzOID, pgtype.IntervalOID, pgtype.UUIDOID,
	} {
		columns = append(columns, table.Column{Type: oid, Modifier: -1})
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		tx, err := s.Begin(t.Context())
		require.NoError(t, err)
		defer tx.Close()
		for i, c := range columns {
			if c.Storage().Kind == replica.Varchar && !utf8.Valid(value) {
				continue // DuckDB refuses it, and the transaction with it.
			}
			one := table.Table{Name: "t" + string(rune('a'+i)), Columns: []table.Column{c}}
			require.NoError(t, tx.Create(one))
			for _, format := range []table.Format{table.Text, table.Binary} {
				fill := func(add func(table.Row) error) error { return add(table.Row{value}) }
				if err := tx.Insert(one, format, make([]replica.Column, 1), fill); err != nil {
					require.ErrorContains(t, err, "is not a valid")
				}
			}
		}
	})
}
