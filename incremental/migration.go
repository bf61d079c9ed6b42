package incremental

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

func reloadBecause(cause string) error { return fmt.Errorf("%w, because %s", table.ErrReload, cause) }

// keeps returns table.ErrReload unless the rows held under l, and the changes since, give the rows under a later layout.
// A rewrite is judged by survivesRewrite.
func (l *layout) keeps(next *layout) error {
	was, now := l.Source, next.Source
	switch {
	case was.Membership != now.Membership && now.Materialized:
		return reloadBecause("it was refreshed")
	case was.Membership != now.Membership || len(now.Attributes) < len(was.Attributes):
		return reloadBecause("the publication was changed")
	case was.FullIdentity != now.FullIdentity:
		return reloadBecause("its replica identity was changed")
	case l.Table.Distribution != next.Table.Distribution:
		return reloadBecause("its distribution key was changed")
	}
	for i, a := range now.Attributes {
		added := i >= len(was.Attributes)
		switch {
		case a.Key != (!added && was.Attributes[i].Key):
			return reloadBecause("its key was changed")
		case next.index(a.Number) < 0:
		case added && a.Generated, !added && l.index(a.Number) < 0:
			return reloadBecause(fmt.Sprintf("the copy lacks the values of column %q", a.Name))
		case !added && !sameValues(was.Attributes[i], a):
			return reloadBecause(fmt.Sprintf("the type of column %q was changed", a.Name))
		}
	}
	return nil
}

func sameValues(a, b source.Attribute) bool {
	plainText := func(a source.Attribute) bool { return a.Type == pgtype.TextOID || a.Type == pgtype.VarcharOID }
	sameType := a.Declared == b.Declared && a.Modifier == b.Modifier || plainText(a) && plainText(b)
	return sameType && a.Streamed == b.Streamed && (a.Versions == b.Versions || a.Labels != nil && b.Labels != nil)
}

// readsAlike reports that the rows and the changes need no work under a later layout.
func (l *layout) readsAlike(next *layout) bool {
	return l.Source.File == next.Source.File && slices.Equal(l.Table.Columns, next.Table.Columns) &&
		slices.EqualFunc(l.Source.Attributes, next.Source.Attributes,
			func(a, b source.Attribute) bool { return a.Dropped == b.Dropped && a.Versions == b.Versions })
}

// survivesRewrite returns table.ErrReload if the table has a new file and its values may have changed with it. TRUNCATE is
// in the stream, and VACUUM FULL, CLUSTER and SET TABLESPACE change no value. A rewrite that can change a column's
// values writes the column's catalog row, but so does much else; an old row then decides. It also has the value that
// added columns began with, which the catalog forgets in a rewrite.
func (ld *loader) survivesRewrite(ctx context.Context, from, to *layout) error {
	was, now := from.Source, to.Source
	if was.File == now.File {
		return nil
	}
	var added []source.Attribute
	doubtful := false
	for _, c := range to.Table.Columns {
		if a := now.Attributes[c.Number-1]; int(c.Number) > len(was.Attributes) {
			added, doubtful = append(added, a), true
		} else if a.Version != was.Attributes[c.Number-1].Version {
			doubtful = true
		}
	}
	if !doubtful {
		return nil
	}
	values, found, err := ld.db.OldRow(ctx, was, now, added)
	if err == nil && !found {
		return reloadBecause("it was rewritten")
	}
	for i, value := range values {
		a := &now.Attributes[added[i].Number-1]
		if a.Backfilled = value != nil; a.Backfilled {
			a.Backfill = *value
		}
	}
	return err
}

// backfills has, by index in a later layout, the values that added columns have in earlier rows.
func (l *layout) backfills(next *layout) map[int][]byte {
	values := map[int][]byte{}
	for _, a := range next.Source.Attributes[len(l.Source.Attributes):] {
		if at := next.index(a.Number); at >= 0 && a.Backfilled {
			values[at] = append([]byte{}, a.Backfill...)
		}
	}
	return values
}

// alter takes the store's table to a later layout, whose bounds it widens.
func (l *layout) alter(tx table.Tx, next *layout, bounds []replica.Column) error {
	values := l.backfills(next)
	for at, c := range next.Table.Columns {
		if l.index(c.Number) >= 0 {
			continue
		}
		if err := tx.Backfill(next.Table, c, values[at], &bounds[at]); err != nil {
			return err
		}
	}
	return tx.Alter(l.Table, next.Table)
}

// amendment brings the rows of changes that have these places to a later layout. It is nil if they need nothing.
func (l *layout) amendment(next *layout, places []int) func(table.Row) error {
	backfills, enums := l.backfills(next), map[int]enumReader{}
	for _, at := range places {
		if at < 0 {
			continue
		}
		delete(backfills, at)
		// A plain label is checked even without DDL: a transaction may have been open since before the first copy.
		if i := int(next.Table.Columns[at].Number - 1); next.Source.Attributes[i].Labels != nil {
			now := next.Source.Attributes[i]
			was := l.withLabelsOf(now)
			if i < len(l.Source.Attributes) {
				was = l.Source.Attributes[i]
			}
			if !now.Array || was.Versions != now.Versions {
				enums[at] = newEnumReader(was, now)
			}
		}
	}
	if len(backfills)+len(enums) == 0 {
		return nil
	}
	return func(row table.Row) (err error) {
		for at, value := range backfills {
			row[at] = value
		}
		for at, enum := range enums {
			if row[at] != nil && !changelog.IsUnchanged(row[at]) {
				if row[at], err = enum.read(row[at]); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// withLabelsOf stands for an added column as it was before it was added. Its labels are known not to have changed only if
// they are older than l, or as old as their type.
func (l *layout) withLabelsOf(added source.Attribute) source.Attribute {
	was := source.Attribute{Labels: map[uint32]source.Label{}}
	for oid, label := range added.Labels {
		if label.Before(l.Source.Horizon) || label.Version == added.TypeVersion {
			was.Labels[oid] = label
		}
	}
	return was
}

// rename copies a table within the store, with the labels of a later layout, and goes on as after a first copy. Under a
// new name, nothing that was derived from the old labels can outlive them.
func (ld *loader) rename(ctx context.Context, t *tracked, renamings []table.Renaming) (err error) {
	name := newTableName(t.oid)
	defer ld.retireOnError(t, name, &err)
	if err := lockTables(ctx, []*tracked{t}); err != nil {
		return err
	}
	ld.mu.Lock()
	from := t.loaded
	ld.mu.Unlock()
	if err = errChanged; from != nil {
		err = table.Transact(ctx, ld.store, func(tx table.Tx) error { return tx.Derive(from.Table, name, renamings) })
	}
	ld.mu.Lock()
	if err = errors.Join(err, ctx.Err()); err == nil {
		ld.retire(t)
		t.job.finishing = true
	}
	ld.mu.Unlock()
	if unlockTables([]*tracked{t}); err != nil {
		return err
	}
	derived := *from.layout
	derived.Table.Name = name
	return ld.heal(ctx, t, &firstCopy{loaded: newLoaded(&derived, from.progress), renamed: renamings})
}
