package groom

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

const (
	// placesPrefix precedes a table's name to name its table.Places.
	placesPrefix = "places_"
	// A table under placedRows is searched as fast without them.
	placedRows = 1_000_000
	// A table is due after mostMisses: DuckDB renumbers the rows of groups that it merges.
	mostMisses = 100
)

// places serve for as long as the table's key stays the same.
type places struct {
	table.Places
	key string
}

func keyColumns(t table.Table) string {
	names := make([]string, len(t.Key))
	for i, k := range t.Key {
		names[i] = replica.ColumnName(t.Columns[k].Number)
	}
	return strings.Join(names, ", ")
}

// needsPlaces leaves out a table whose key has all of its organizing keys, since zone maps then find a row.
func needsPlaces(t table.Table, rows int64, keys []int16) bool {
	return rows >= placedRows && !t.Duplicates && slices.ContainsFunc(keys, func(key int16) bool {
		return !slices.ContainsFunc(t.Key, func(k int) bool { return t.Columns[k].Number == key })
	})
}

// buildPlaces needs the table committed: only then are its rowids final.
func buildPlaces(ctx context.Context, conn *duck.Conn, t table.Table) (p *places, err error) {
	p = &places{Places: table.Places{Name: placesPrefix + t.Name}, key: keyColumns(t)}
	_, err = conn.Exec(ctx, fmt.Sprintf("CREATE TABLE %s AS SELECT %s, rowid AS %s FROM %s ORDER BY %[2]s", p.Name, p.key, table.PlaceColumn, t.Name))
	if err == nil {
		p.Rows, err = conn.Count(ctx, "SELECT count(*) FROM "+p.Name)
	}
	return p, err
}

// restorePlaces takes up the places that the database holds.
func (s *Store) restorePlaces(conn *duck.Conn) error {
	rows, err := conn.Strings(context.Background(), fmt.Sprintf(`SELECT table_name, estimated_size::VARCHAR,
		string_agg(column_name, ', ' ORDER BY column_index) FROM duckdb_tables() JOIN duckdb_columns() USING (database_name, table_name)
		WHERE database_name = current_database() AND starts_with(table_name, '%s') AND column_name <> '%s' GROUP BY ALL`, placesPrefix, table.PlaceColumn))
	for _, row := range rows {
		sorted, _ := strconv.ParseInt(row[1], 10, 64)
		s.setPlaces(strings.TrimPrefix(row[0], placesPrefix), &places{table.Places{Name: row[0], Rows: sorted}, row[2]})
	}
	return err
}

// Size implements table.Store, and counts a table's places too.
func (s *Store) Size(name string) (int64, error) {
	size, err := s.Store.Size(name)
	if p := s.placesOf(name); p != nil && err == nil {
		more, err := s.Store.Size(p.Name)
		return size + more, err
	}
	return size, err
}

func (s *Store) placesOf(name string) *places {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.places[name]
}

// setPlaces takes nil for none.
func (s *Store) setPlaces(name string, p *places) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.places[name] = p; p == nil {
		delete(s.places, name)
	}
}

// placed gives a table its places, if it has any.
func (s *Store) placed(t table.Table) table.Table {
	if p := s.placesOf(t.Name); p != nil && !t.Duplicates && p.key == keyColumns(t) {
		t.Places = &p.Places
	}
	return t
}

func (s *Store) misplaced(t table.Table) bool {
	p := s.placed(t).Places
	return p != nil && p.Misses.Load() >= mostMisses
}
