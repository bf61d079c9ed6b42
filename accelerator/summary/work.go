package summary

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental"
	"accelproxy/incremental/table"
	"accelproxy/priority"
)

const (
	// prefix starts the name of each table and view of this package.
	prefix = "summary_"
	// A part is compacted once folds have added 1 row for every sparePart groups, and at least spareRows.
	sparePart, spareRows = 2, 4096
)

var (
	errAltered = errors.New("its table has just been altered")
	errUnkeyed = errors.New("its tables are not joined on the primary key of one of them")
)

func (k *Keeper) newName() string {
	k.names++
	return prefix + strconv.Itoa(k.names)
}

func (k *Keeper) connected(work func(*duck.Conn) error) error {
	conn, err := k.DB.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	return work(conn)
}

// tidy drops what nothing reads any more. What it leaves goes at the next start.
func (k *Keeper) tidy(sql string) {
	if err := k.connected(func(conn *duck.Conn) error { _, err := conn.Exec(context.Background(), sql); return err }); err != nil {
		k.Logger.Warn("cannot drop a summary's table", "cause", err)
	}
}

func (k *Keeper) dropLeftovers() error {
	return k.connected(func(conn *duck.Conn) error {
		drops, err := conn.Strings(context.Background(), `SELECT 'DROP ' || replace(table_type, 'BASE ', '') || ' ' || table_name
			FROM information_schema.tables WHERE table_catalog = current_database() AND starts_with(table_name, '`+prefix+`')`)
		for i := 0; err == nil && i < len(drops); i++ {
			_, err = conn.Exec(context.Background(), drops[i][0])
		}
		return err
	})
}

// openLog sees to it that a table's log has some columns, from its next change on.
func (k *Keeper) openLog(ctx context.Context, oid uint32, reads []int16) (l *log, locked incremental.Copy, err error) {
	err = k.Copies.WithLock(ctx, oid, func(c incremental.Copy) error {
		if l, locked = k.logs[oid], c; l == nil {
			l = &log{oid: oid, of: c.Table.Name, folded: time.Now(), table: table.Table{Name: k.newName(), Columns: []table.Column{sign}}}
		}
		wider := l.table
		for _, number := range reads {
			numbered := func(column table.Column) bool { return column.Number == number }
			if at := slices.IndexFunc(c.Table.Columns, numbered); at < 0 {
				return errAltered
			} else if !slices.ContainsFunc(wider.Columns, numbered) {
				wider.Columns = append(slices.Clip(wider.Columns), c.Table.Columns[at])
			}
		}
		if l.of != c.Table.Name || l.spoiled.Load() {
			return errAltered
		}
		err := table.Transact(ctx, k.Store.Store, func(tx table.Tx) error {
			if k.logs[oid] == nil {
				return tx.Create(wider)
			}
			return tx.Alter(l.table, wider)
		})
		if err == nil {
			l.table, k.logs[oid] = wider, l
			k.Store.setLog(l.of, l)
		}
		return err
	})
	return l, locked, err
}

// build makes one part, in place of any that there is. A table that has changed meanwhile is left for the next round.
func (k *Keeper) build(ctx context.Context, e *entry, oid uint32) (err error) {
	p := &part{name: k.newName(), recipe: e.recipes[oid]}
	var first, second incremental.Copy
	if p.log, first, err = k.openLog(ctx, oid, p.recipe.Reads); err == nil && p.recipe.Join != nil {
		p.joined, second, err = k.openLog(ctx, p.recipe.Join.OID, p.recipe.Join.Reads)
	}
	if _, inDuckDB := errors.AsType[*duck.Error](err); err != nil && !inDuckDB {
		return nil
	} else if err != nil {
		return err
	}
	if join := p.recipe.Join; join != nil && e.automatic() && !linksKey(first.Table, join.Links, 0) && !linksKey(second.Table, join.Links, 1) {
		return errUnkeyed
	}
	err = k.transact(ctx, p.logs(), func(conn *duck.Conn) error {
		defer e.charge(time.Now())
		// It waits for no slot: the queries ahead of it may be the very ones that it would relieve.
		return k.Queue.RunBeside(priority.Normal, func() (err error) {
			if e.automatic() && e.parts[oid] == nil {
				if groups, err := conn.Count(ctx, p.estimateSQL()); err != nil {
					return err
				} else if groups > k.room(e, oid, first.Rows) {
					return errTooFine
				}
			}
			if _, err = conn.Exec(ctx, p.buildSQL()); err == nil {
				err = p.measure(ctx, conn)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	old := e.parts[oid]
	if e.problem != "" {
		// The old part has just failed to fold.
		old = p
	} else {
		e.parts[oid] = p
	}
	if k.publish(); old != nil {
		k.tidy(old.dropSQL())
	}
	return nil
}

// linksKey reports whether one side of a join's links has all of a table's key, so that the join multiplies no rows.
func linksKey(t table.Table, links [][2]int16, side int) bool {
	return !slices.ContainsFunc(t.Key, func(k int) bool {
		return !slices.ContainsFunc(links, func(link [2]int16) bool { return link[side] == t.Columns[k].Number })
	})
}

func (e *entry) charge(since time.Time) {
	if e.upkeep += time.Since(since); e.built {
		e.recent += time.Since(since)
	}
}

func (p *part) measure(ctx context.Context, conn *duck.Conn) (err error) {
	p.groups, err = conn.Count(ctx, "SELECT count(*) FROM "+p.name)
	p.stored = p.groups
	return err
}

// transact folds logs into their parts and empties them, in one transaction with what first does, if it is given.
// Changes that commit meanwhile stay in the logs. A part that cannot be folded is retired, and the others are tried again.
func (k *Keeper) transact(ctx context.Context, logs []*log, first func(*duck.Conn) error) error {
	pending := make([]int64, len(logs))
	for i, l := range logs {
		pending[i] = l.pending.Load()
	}
	var culprit *entry
	err := k.connected(func(conn *duck.Conn) (err error) {
		if _, err = conn.Exec(ctx, "BEGIN"); err == nil && first != nil {
			err = first(conn)
		}
		for i := 0; err == nil && i < len(logs); i++ {
			culprit, err = k.fold(ctx, conn, logs[i])
		}
		if err == nil {
			_, err = conn.Exec(context.WithoutCancel(ctx), "COMMIT")
		}
		return err
	})
	switch {
	case culprit != nil && ctx.Err() == nil:
		k.fail(culprit, err)
		return k.transact(ctx, logs, first)
	case err == nil:
		for i, l := range logs {
			l.pending.Add(-pending[i])
			l.folded = time.Now()
		}
		k.publish()
	}
	return err
}

func (k *Keeper) fold(ctx context.Context, conn *duck.Conn, l *log) (culprit *entry, err error) {
	for _, e := range k.entries {
		for _, p := range e.reading(l) {
			// A part whose other log is spoiled is about to be dropped, and its tables may be gone.
			if slices.ContainsFunc(p.logs(), func(other *log) bool { return other != l && other.spoiled.Load() }) {
				continue
			}
			began := time.Now()
			err := p.fold(ctx, conn, l)
			if e.charge(began); err != nil {
				return e, err
			}
		}
	}
	_, err = conn.Exec(ctx, "DELETE FROM "+l.table.Name)
	return nil, err
}

func (p *part) fold(ctx context.Context, conn *duck.Conn, l *log) error {
	added, err := conn.Exec(ctx, p.foldSQL(l))
	if p.stored += added; err != nil || p.stored-p.groups < max(p.groups/sparePart, spareRows) {
		return err
	}
	if _, err := conn.Exec(ctx, p.compactSQL()); err != nil {
		return err
	}
	return p.measure(ctx, conn)
}
