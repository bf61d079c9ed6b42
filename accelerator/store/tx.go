package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

type tx struct {
	ctx       context.Context
	store     *Store
	conn      *duck.Conn
	committed bool
	// saved has the rows that are yet to be written to savedTable.
	saved []table.Row
	// inserted names the tables to which it has added rows, which have no row ids yet.
	inserted map[string]bool
}

// Begin implements table.Store.
func (s *Store) Begin(ctx context.Context) (table.Tx, error) {
	conn, err := s.take()
	if err != nil {
		return nil, err
	}
	s.open.RLock()
	t := &tx{ctx: ctx, store: s, conn: conn, inserted: map[string]bool{}}
	if err := t.run("BEGIN"); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (x *tx) run(sql string) error {
	_, err := x.conn.Exec(x.ctx, sql)
	return err
}

// Commit does not let COMMIT be interrupted, so that its outcome is known.
func (x *tx) Commit() error {
	if err := x.writeSaved(); err != nil {
		return err
	}
	_, err := x.conn.Exec(context.Background(), "COMMIT")
	x.committed = err == nil
	return err
}

func (x *tx) Close() {
	x.store.open.RUnlock()
	if x.committed && x.store.compactSaved(x.conn) == nil {
		x.store.put(x.conn)
	} else {
		x.conn.Close()
	}
}

func definition(c table.Column) string {
	return replica.ColumnName(c.Number) + " " + c.Storage().String()
}

func definitions(columns []table.Column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = definition(c)
	}
	return strings.Join(list, ", ")
}

func (x *tx) Create(t table.Table) error {
	return x.run(fmt.Sprintf("CREATE TABLE %s (%s)", t.Name, definitions(t.Columns)))
}

func (x *tx) Drop(name string) error {
	x.store.dropIndex(name)
	if err := x.writeSaved(); err != nil {
		return err
	}
	return x.run(fmt.Sprintf("DROP TABLE IF EXISTS %s; DELETE FROM %s WHERE split_part(name, '.', 1) = %s", name, savedTable, wire.Quote(name)))
}

func (x *tx) Alter(from, to table.Table) error {
	has := func(t table.Table, c table.Column) bool {
		return slices.ContainsFunc(t.Columns, func(other table.Column) bool { return other.Number == c.Number })
	}
	var sql strings.Builder
	for _, c := range to.Columns {
		if !has(from, c) {
			fmt.Fprintf(&sql, "ALTER TABLE %s ADD COLUMN IF NOT EXISTS %s;", to.Name, definition(c))
		}
	}
	for _, c := range from.Columns {
		if !has(to, c) {
			fmt.Fprintf(&sql, "ALTER TABLE %s DROP COLUMN %s;", to.Name, replica.ColumnName(c.Number))
		}
	}
	if sql.Len() == 0 {
		return nil
	}
	return x.run(sql.String())
}

func (x *tx) Truncate(t table.Table) error { return x.run("DELETE FROM " + t.Name) }
