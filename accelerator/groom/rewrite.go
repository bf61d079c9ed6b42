package groom

import (
	"context"
	"fmt"
	"slices"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental"
	"accelproxy/incremental/table"
	"accelproxy/internal/panics"
	"accelproxy/priority"
)

const (
	// scratch is the table into which rows are sorted.
	scratch = "grooming"
	// The swap comes once a round of replay has had at most fewChanges keys, or after mostRounds.
	fewChanges, mostRounds = 10_000, 8
)

// rewrite is one grooming of one table.
type rewrite struct {
	*Groomer
	conn *duck.Conn
	oid  uint32
	// table is sorted into sorted.
	table, sorted table.Table
	order         order
}

func (g *Groomer) rewrite(ctx context.Context, c incremental.Copy, keys []int16) (order, error) {
	g.dropScratch()
	conn, err := g.DB.Connect()
	if err != nil {
		return order{}, err
	}
	r := &rewrite{Groomer: g, conn: conn, oid: c.Source.OID, table: c.Table, sorted: c.Table, order: order{Keys: keys}}
	r.sorted.Name = scratch
	err = panics.Catch(g.Logger, func() error { return r.run(ctx) })
	g.Store.watch("")
	conn.Close()
	if err != nil {
		g.dropScratch()
	}
	return r.order, err
}

func (r *rewrite) run(ctx context.Context) error {
	if err := r.demoted(ctx, r.sort); err != nil {
		return err
	}
	for range mostRounds {
		if keys, err := r.catchUp(ctx); err != nil {
			return err
		} else if keys <= fewChanges {
			break
		}
	}
	return r.withLock(ctx, func(c incremental.Copy) error { return r.swap(ctx, c.Rows) })
}

// demoted runs work that begins a transaction. Others can wait for the locks of its commit, so that is not demoted.
func (r *rewrite) demoted(ctx context.Context, work func(context.Context) error) error {
	if err := r.Queue.Run(ctx, priority.Low, func(*priority.Ticket) error {
		return panics.Catch(r.Logger, func() error { return work(ctx) })
	}); err != nil {
		return err
	}
	_, err := r.conn.Exec(ctx, "COMMIT")
	return err
}

func (r *rewrite) withLock(ctx context.Context, work func(incremental.Copy) error) error {
	return r.Keeper.WithLock(ctx, r.oid, func(c incremental.Copy) error {
		if c.Table.Name != r.table.Name || !slices.Equal(c.Table.Columns, r.table.Columns) {
			return errAltered
		}
		return work(c)
	})
}

func (r *rewrite) sort(ctx context.Context) error {
	// The snapshot and the journal start at the same moment.
	err := r.withLock(ctx, func(incremental.Copy) error {
		r.Store.watch(r.table.Name)
		_, err := r.conn.Exec(ctx, "BEGIN; FROM "+r.table.Name+" LIMIT 0")
		return err
	})
	if err != nil {
		return err
	}
	ordering, err := r.curve.ordering(ctx, r.conn, r.table.Name, r.order.Keys)
	if err != nil {
		return err
	}
	_, err = r.conn.Exec(ctx, fmt.Sprintf("CREATE TABLE %s AS FROM %s %s", scratch, r.table.Name, ordering))
	return err
}

// catchUp replays the journal so far, and returns the number of keys in it.
func (r *rewrite) catchUp(ctx context.Context) (int, error) {
	changes := r.Store.watch(r.table.Name)
	if changes.err != nil || len(changes.entries) == 0 {
		return 0, changes.err
	}
	return len(changes.entries), table.Transact(ctx, r.Store.Store, func(tx table.Tx) error {
		added, err := changes.replay(tx, r.sorted)
		r.order.Added += added
		return err
	})
}

// swap needs the table's lock. Snapshots that are open go on reading the old table.
func (r *rewrite) swap(ctx context.Context, rows int64) error {
	if _, err := r.catchUp(ctx); err != nil {
		return err
	}
	if count, err := r.conn.Count(ctx, "SELECT count(*) FROM "+scratch); err != nil {
		return err
	} else if count != rows {
		return fmt.Errorf("the sorted table has %d rows, not %d", count, rows)
	}
	sql := fmt.Sprintf("BEGIN; DROP TABLE %s; ALTER TABLE %s RENAME TO %[1]s; COMMIT", r.table.Name, scratch)
	if _, err := r.conn.Exec(context.WithoutCancel(ctx), sql); err != nil {
		return err
	}
	r.Store.takeAdded(r.table.Name)
	return nil
}

func (g *Groomer) dropScratch() {
	if err := table.Transact(context.Background(), g.Store, func(tx table.Tx) error { return tx.Drop(scratch) }); err != nil {
		g.Logger.Warn("cannot drop a half-groomed table", "cause", err)
	}
}
