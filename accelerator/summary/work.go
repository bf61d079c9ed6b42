package summary

import (
	"context"
	"errors"
	"fmt"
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

var errAltered = errors.New("its table has just been altered")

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
func (k *Keeper) openLog(ctx context.Context, oid uint32, reads []int16) (l *log, rows int64, err error) {
	err = k.Copies.Hold(ctx, oid, func(c incremental.Copy) error {
		if l, rows = k.logs[oid], c.Rows; l == nil {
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
	return l, rows, err
}

// build makes one part. A table that has changed meanwhile is left for the next round.
func (k *Keeper) build(ctx context.Context, e *entry, oid uint32) error {
	l, rows, err := k.openLog(ctx, oid, e.recipes[oid].Reads)
	if _, inDuckDB := errors.AsType[*duck.Error](err); err != nil && !inDuckDB {
		return nil
	} else if err != nil {
		return err
	}
	p := &part{name: k.newName(), log: l, recipe: e.recipes[oid]}
	err = k.transact(ctx, l, func(conn *duck.Conn) error {
		defer e.charge(time.Now())
		return k.Queue.Run(ctx, priority.Normal, func(*priority.Ticket) (err error) {
			if e.automatic() {
				if groups, err := conn.Count(ctx, p.estimateSQL()); err != nil {
					return err
				} else if groups > k.room(e, oid, rows) {
					return errTooFine
				}
			}
			if _, err = conn.Exec(ctx, p.buildSQL()); err == nil {
				err = p.measure(ctx, conn)
			}
			return err
		})
	})
	if err == nil {
		e.parts[oid] = p
		k.publish()
	}
	return err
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

// transact folds a log into its parts and empties it, in one transaction with what first does, if it is given.
// Each part is then the whole summary of the table as that transaction sees it. Changes that commit meanwhile
// stay in the log. A part that cannot be folded is retired, and the others are tried again.
func (k *Keeper) transact(ctx context.Context, l *log, first func(*duck.Conn) error) error {
	pending := l.pending.Load()
	var culprit *entry
	err := k.connected(func(conn *duck.Conn) (err error) {
		if _, err = conn.Exec(ctx, "BEGIN"); err == nil && first != nil {
			err = first(conn)
		}
		for _, e := range k.entries {
			if p := e.parts[l.oid]; p != nil && err == nil {
				began := time.Now()
				if err = p.fold(ctx, conn); err != nil {
					culprit = e
				}
				e.charge(began)
			}
		}
		if err == nil {
			_, err = conn.Exec(context.WithoutCancel(ctx), fmt.Sprintf("DELETE FROM %s; COMMIT", l.table.Name))
		}
		return err
	})
	switch {
	case culprit != nil && ctx.Err() == nil:
		k.fail(culprit, err)
		return k.transact(ctx, l, first)
	case err == nil:
		l.pending.Add(-pending)
		l.folded = time.Now()
		k.publish()
	}
	return err
}

func (p *part) fold(ctx context.Context, conn *duck.Conn) error {
	added, err := conn.Exec(ctx, p.foldSQL())
	if p.stored += added; err != nil || p.stored-p.groups < max(p.groups/sparePart, spareRows) {
		return err
	}
	if _, err := conn.Exec(ctx, p.compactSQL()); err != nil {
		return err
	}
	return p.measure(ctx, conn)
}
