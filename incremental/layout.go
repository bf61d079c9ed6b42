package incremental

import (
	"errors"
	"fmt"
	"slices"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
)

// tablePrefix starts the name of each of our tables in the store.
const tablePrefix = "copy_"

var errUnfit = errors.New("it cannot be copied")

// layout ties a source table's definition to its table in the store.
type layout struct {
	Source source.Description
	Table  table.Table
	// Omitted says why each other column is not copied.
	Omitted map[int16]string
}

func (u *upstream) layOut(d source.Description, name string) (*layout, error) {
	excluded, err := u.exclusions.Of(d)
	if err != nil {
		return nil, err
	}
	return newLayout(d, name, excluded)
}

func newLayout(d source.Description, name string, excluded []int16) (*layout, error) {
	t, omitted := table.Table{Name: name, Duplicates: d.FullIdentity}, d.Omitted(excluded)
	for _, a := range d.Attributes {
		if a.Dropped || omitted[a.Number] != "" {
			if a.Key {
				return nil, fmt.Errorf("%w without its key column %q: %s", errUnfit, a.Name, omitted[a.Number])
			}
			continue
		}
		if a.Key || d.FullIdentity && a.Streamed {
			t.Key = append(t.Key, len(t.Columns))
		}
		t.Columns = append(t.Columns, table.Column{Number: a.Number, Type: a.Type, Modifier: a.Modifier})
	}
	if len(t.Key) == 0 {
		return nil, fmt.Errorf("%w, because none of its columns can", errUnfit)
	}
	return &layout{d, t, omitted}, nil
}

// index finds a column in the store's table, or gives -1.
func (l *layout) index(number int16) int {
	return slices.IndexFunc(l.Table.Columns, func(c table.Column) bool { return c.Number == number })
}

// mostUncertain bounds the search in places.
const mostUncertain = 12

// places maps a relation's columns to l's. The relation dates from some time between the layouts earlier and l. It
// gives no column numbers, and names can be swapped, so every set of columns that the table may have had is tried.
func (l *layout) places(earlier *layout, r *changelog.Relation) ([]int, error) {
	was, now := earlier.Source.Attributes, l.Source.Attributes
	var dropped []int
	for i, a := range now {
		if a.Dropped && (i >= len(was) || !was[i].Dropped && was[i].Streamed) {
			dropped = append(dropped, i)
		}
	}
	if len(dropped) > mostUncertain {
		return nil, fmt.Errorf("%w: many columns were dropped", bucket.ErrDiverged)
	}
	var found []int
	for count := len(was); count <= len(now); count++ {
		for present := range 1 << len(dropped) {
			places := make([]int, 0, len(r.Columns))
			for i, a := range now[:count] {
				if at := slices.Index(dropped, i); at >= 0 && present>>at&1 == 1 || !a.Dropped && a.Streamed {
					places = append(places, l.index(a.Number))
				}
			}
			if len(places) != len(r.Columns) {
				continue
			}
			if found != nil && !slices.Equal(found, places) {
				return nil, fmt.Errorf("%w: columns were both added and dropped among them", bucket.ErrDiverged)
			}
			found = places
		}
	}
	if found == nil && len(r.Columns) > 0 || !l.fits(r, found) {
		return nil, fmt.Errorf("%w: their columns or key differ", bucket.ErrDiverged)
	}
	return found, nil
}

func (l *layout) fits(r *changelog.Relation, places []int) bool {
	if (r.ReplicaIdentity == 'f') != l.Table.Duplicates {
		return false
	}
	for i, place := range places {
		column, key := r.Columns[i], slices.Contains(l.Table.Key, place)
		if place >= 0 && column.DataType != l.Source.Attributes[l.Table.Columns[place].Number-1].Declared ||
			!l.Table.Duplicates && key != (column.Flags&changelog.FlagKey != 0) ||
			key && column.Flags&changelog.FlagWithheld != 0 {
			return false
		}
	}
	return true
}
