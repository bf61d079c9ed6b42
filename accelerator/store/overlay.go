package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// Overlay implements table.Overlay with temporary tables. It is never interrupted, which would end its transaction.
type Overlay struct {
	*tx
	// created has the temporary tables so far.
	created map[string]bool
}

// NewOverlay begins a transaction on a connection of its own.
func NewOverlay(db *duck.DB) (*Overlay, error) {
	conn, err := db.Connect()
	if err != nil {
		return nil, err
	}
	o := &Overlay{&tx{ctx: context.Background(), conn: conn, inserted: map[string]bool{}}, map[string]bool{}}
	if err := o.run("BEGIN TRANSACTION READ ONLY; FROM " + savedTable + " LIMIT 0"); err != nil {
		conn.Close()
		return nil, err
	}
	return o, nil
}

// Conn is where its views can be read.
func (o *Overlay) Conn() *duck.Conn { return o.conn }

// Sound is false once an error has ended the transaction.
func (o *Overlay) Sound() bool { return o.run("SELECT 1") == nil }

// Close drops all that has been written.
func (o *Overlay) Close() { o.conn.Close() }

var errOverlay = errors.New("an overlay takes only changes to rows")

// These have no meaning for an overlay.
func (*Overlay) Commit() error              { return errOverlay }
func (*Overlay) Truncate(table.Table) error { return errOverlay }
func (*Overlay) Save(string, []byte) error  { return nil }

// Saved implements table.Overlay.
func (o *Overlay) Saved(name string) ([]byte, error) {
	rows, err := o.conn.Strings(o.ctx, "SELECT arg_max(value, rowid) FROM "+savedTable+" WHERE name = "+wire.Quote(name))
	if err != nil {
		return nil, err
	}
	return []byte(rows[0][0]), nil
}

// added holds a table's new rows, and hidden the keys of its stored rows that no longer count. Row ids would be
// cheaper, but a checkpoint can change them.
func added(t table.Table) table.Table {
	t.Name += "_added"
	return t
}

func hidden(t table.Table) table.Table {
	return table.Table{Name: t.Name + "_hidden", Columns: keyColumns(t)}
}

func (o *Overlay) create(t table.Table) error {
	if o.created[t.Name] {
		return nil
	}
	o.created[t.Name] = true
	return o.run(fmt.Sprintf("CREATE TEMP TABLE %s (%s)", t.Name, definitions(t.Columns)))
}

// stored selects the stored rows that count.
func (o *Overlay) stored(t table.Table) string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = "t." + replica.ColumnName(c.Number)
	}
	sql := "SELECT " + strings.Join(names, ", ") + " FROM " + t.Name + " t"
	if keys := hidden(t).Name; o.created[keys] {
		sql += " ANTI JOIN " + keys + " k ON " + matching(t, "k", func(column int) bool {
			return t.Duplicates || t.Columns[t.Key[column]].Storage().Kind == replica.Decimal
		})
	}
	return sql
}

func (o *Overlay) rows(t table.Table) string {
	if name := added(t).Name; o.created[name] {
		return o.stored(t) + " UNION ALL FROM " + name
	}
	return o.stored(t)
}

// Insert implements table.Tx.
func (o *Overlay) Insert(t table.Table, format table.Format, bounds []replica.Column, fill func(add func(table.Row) error) error) error {
	if err := o.create(added(t)); err != nil {
		return err
	}
	return o.tx.Insert(added(t), format, bounds, fill)
}

// Lookup implements table.Tx.
func (o *Overlay) Lookup(t table.Table, keys []table.Row, columns []int, found func(int, table.Row) error) error {
	t.Name = "(" + o.rows(t) + ")"
	return o.tx.Lookup(t, keys, columns, found)
}

// Delete implements table.Tx. It takes a unique key to exist, which spares a search of the stored rows.
func (o *Overlay) Delete(t table.Table, rows []table.Deletion) (deleted int64, err error) {
	if t.Duplicates {
		// Hiding a row hides its duplicates, so they move first.
		if err := o.create(added(t)); err != nil {
			return 0, err
		}
		list := withCounts(deletions(rows))
		if _, err := o.withKeys(t, list, func(keys relation) (int64, error) {
			sql := fmt.Sprintf("INSERT INTO %s SELECT t.* FROM (%s) t SEMI JOIN %s k ON %s", added(t).Name, o.stored(t), keys.sql, matching(t, "k", list.hasNull))
			return o.conn.Repeat(o.ctx, keys.in(sql), nil)
		}); err != nil {
			return 0, err
		}
	}
	if o.created[added(t).Name] {
		if deleted, err = o.tx.Delete(added(t), rows); err != nil {
			return 0, err
		}
	}
	if !t.Duplicates {
		deleted = int64(len(rows))
	}
	keys := make([]table.Row, len(rows))
	for i, d := range rows {
		keys[i] = d.Key
	}
	if err := o.create(hidden(t)); err != nil {
		return 0, err
	}
	return deleted, o.tx.Insert(hidden(t), table.Text, make([]replica.Column, len(t.Key)), table.Each(keys))
}

// Take has use read the temporary tables of a table's added rows and hidden keys, each "" if there is none, and then
// forgets them.
func (o *Overlay) Take(t table.Table, use func(added, hidden string) error) error {
	var names [2]string
	drops := "SELECT 1"
	for i, part := range []table.Table{added(t), hidden(t)} {
		if o.created[part.Name] {
			names[i], drops = part.Name, drops+"; DROP TABLE "+part.Name
			delete(o.created, part.Name)
		}
	}
	return errors.Join(use(names[0], names[1]), o.run(drops))
}

// Stage makes a temporary table of some rows, which is no part of the overlay.
func (o *Overlay) Stage(t table.Table, rows []table.Row, bounds []replica.Column) error {
	if err := o.run(fmt.Sprintf("CREATE OR REPLACE TEMP TABLE %s (%s)", t.Name, definitions(t.Columns))); err != nil {
		return err
	}
	return o.tx.Insert(t, table.Text, bounds, table.Each(rows))
}

// View implements table.Overlay.
func (o *Overlay) View(t table.Table) (string, error) {
	if !o.created[added(t).Name] && !o.created[hidden(t).Name] {
		return t.Name, nil
	}
	name := t.Name + "_seen"
	return name, o.run("CREATE TEMP VIEW " + name + " AS " + o.rows(t))
}
