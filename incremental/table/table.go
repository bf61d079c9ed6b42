// Package table describes a copied table, and what the replication needs of the store that holds it.
package table

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/internal/replica"
)

// Column is a copied column.
type Column struct {
	Number int16
	// Type and Modifier are those of the base type, under any domains.
	Type     uint32
	Modifier int32
}

// Storage is the column's type in the store.
func (c Column) Storage() replica.Storage { return replica.StorageOf(c.Type, c.Modifier) }

// IsText reports a type whose binary form is its text.
func (c Column) IsText() bool {
	return c.Type == pgtype.TextOID || c.Type == pgtype.VarcharOID || c.Type == pgtype.BPCharOID
}

// Table is a table in the store.
type Table struct {
	Name    string
	Columns []Column
	// Key holds the indexes of the columns that identify a row.
	Key []int
	// Duplicates is set when the key is the whole row, which may then occur many times.
	Duplicates bool
	// Distribution is the number of the column that spreads the rows over a cluster, if any.
	Distribution int16 `json:",omitempty"`
}

// Row has one value for each column. Nil is NULL.
type Row [][]byte

// Format is how a Row's values are written.
type Format int

// The formats. Under Binary, a column stored as VARCHAR still comes as its output text.
const (
	Text Format = iota
	Binary
)

// Deletion names Count rows by the Text values of their key columns.
type Deletion struct {
	Key   Row
	Count int
}

// Renaming maps the old labels of an enum column to the new. In an Array they are spelled as its items.
type Renaming struct {
	Column int16
	Array  bool
	Labels map[string]string
}

// ArrayItem is a regular expression for the pieces of an array's text: items, bounds and punctuation.
const ArrayItem = `"(?:[^"\\]|\\.)*"|(?:\[-?\d+:-?\d+\])+=\{|[^{},"]+|[{},]`

var (
	// ErrReload says that a table must be copied again to follow a change of its definition.
	ErrReload = errors.New("its rows cannot be kept")
	// ErrNoDefault is Backfill's for a value that the store cannot give as a default.
	ErrNoDefault = fmt.Errorf("%w, because a new column's default has no exact form in the copy", ErrReload)
	// ErrUnreachable marks a Remote store's failure that says nothing against the table.
	ErrUnreachable = errors.New("the cluster has failed")
)

// Store holds the copy.
type Store interface {
	// Saved returns all that Tx.Save has stored, by name.
	Saved() (map[string][]byte, error)
	// Tables lists the tables.
	Tables() ([]string, error)
	// Size is the bytes that a table takes on disk.
	Size(name string) (int64, error)
	// Begin starts a transaction. Cancelling ctx interrupts it.
	Begin(ctx context.Context) (Tx, error)
}

// Remote is a store on other machines. Its Delete takes a unique key to exist, and removes all rows that have it.
type Remote interface {
	Store
	// Count counts a table's rows.
	Count(ctx context.Context, name string) (int64, error)
}

// Tx is a transaction of the store. It serves one goroutine.
type Tx interface {
	Create(t Table) error
	// Drop removes a table, if it exists, and what is saved under its name, with or without a suffix after a dot.
	Drop(name string) error
	// Backfill adds a last column in which every row has a Text value or NULL, and widens its bounds.
	Backfill(t Table, c Column, value []byte, bounds *replica.Column) error
	// Derive makes another table of the same rows, with some labels renamed.
	Derive(from Table, name string, renamings []Renaming) error
	// Alter drops columns, and adds those that Backfill has not.
	Alter(from, to Table) error
	Truncate(t Table) error
	// Insert stores the rows that fill passes to add, which keeps none of them. It widens bounds, which
	// has an entry for each column.
	Insert(t Table, format Format, bounds []replica.Column, fill func(add func(Row) error) error) error
	// Delete returns the number of rows that it found.
	Delete(t Table, rows []Deletion) (int64, error)
	// DeleteInto is Delete that also adds the rows to a log. The log's first column gets -1, and its others are t's.
	DeleteInto(t Table, rows []Deletion, log Table) (int64, error)
	// Lookup passes found the Text values of some columns for each key that exists, with the key's index.
	Lookup(t Table, keys []Row, columns []int, found func(index int, values Row) error) error
	// Save stores a value under a name.
	Save(name string, value []byte) error
	Commit() error
	// Close rolls back unless Commit has succeeded.
	Close()
}

// Overlay is a Tx that is never committed. It leaves the store as it is, and nothing conflicts with it.
type Overlay interface {
	Tx
	// Saved is what had been saved under a name when the transaction began.
	Saved(name string) ([]byte, error)
	// View names a relation that has a table's rows with the changes.
	View(t Table) (string, error)
}

// Each is the fill that has Tx.Insert store some rows.
func Each(rows []Row) func(add func(Row) error) error {
	return func(add func(Row) error) error {
		for _, row := range rows {
			if err := add(row); err != nil {
				return err
			}
		}
		return nil
	}
}

// Transact commits what work does, unless it fails.
func Transact(ctx context.Context, store Store, work func(Tx) error) error {
	tx, err := store.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}
