package store

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

const (
	// savedTable holds what Tx.Save stores. The last row of a name counts: a DELETE would slow every apply, and
	// after an UPDATE, DuckDB cannot checkpoint for as long as any older reader is open.
	savedTable      = "replication_state"
	createSavedSQL  = "CREATE TABLE IF NOT EXISTS " + savedTable + " (name VARCHAR, value VARCHAR)"
	savedSQL        = "SELECT name, arg_max(value, rowid) AS value FROM " + savedTable + " GROUP BY name"
	compactSavedSQL = "CREATE OR REPLACE TABLE " + savedTable + " AS " + savedSQL
	// compactAfter is how many rows savedTable may gather.
	compactAfter = 20_000
)

var savedColumns = []table.Column{{Type: pgtype.TextOID}, {Type: pgtype.TextOID}}

// Saved implements table.Store.
func (s *Store) Saved() (map[string][]byte, error) {
	rows, err := s.strings(savedSQL)
	saved := make(map[string][]byte, len(rows))
	for _, row := range rows {
		saved[row[0]] = []byte(row[1])
	}
	return saved, err
}

// compactSaved rewrites savedTable between transactions.
func (s *Store) compactSaved(conn *duck.Conn) error {
	if s.saves.Load() < compactAfter || !s.open.TryLock() {
		return nil
	}
	defer s.open.Unlock()
	s.saves.Store(0)
	_, err := conn.Exec(context.Background(), compactSavedSQL)
	return err
}

func (x *tx) Save(name string, value []byte) error {
	x.saved = append(x.saved, table.Row{[]byte(name), append([]byte{}, value...)})
	return nil
}

// writeSaved shares one statement among all that has been saved.
func (x *tx) writeSaved() error {
	saved := x.saved
	if x.saved = nil; saved == nil {
		return nil
	}
	x.store.saves.Add(int64(len(saved)))
	in := &inserter{x: x, table: savedTable, names: []string{"name", "value"}, storages: storagesOf(savedColumns)}
	return in.write(newChunk(savedColumns, table.Text, make([]replica.Column, len(savedColumns))), table.Each(saved))
}
