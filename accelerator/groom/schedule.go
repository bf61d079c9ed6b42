package groom

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental"
	"accelproxy/incremental/table"
	"accelproxy/internal/background"
)

const (
	lookEvery = time.Second
	// Dead rows are counted on every countEvery-th look.
	countEvery = 10
	// Under leastRows stray or dead rows are never worth a grooming.
	leastRows = duck.RowGroup
	// A table is due when 1 row in strayPart lies outside the order, or there is 1 dead row for deadPart live ones.
	strayPart, deadPart = 20, 2
	// A table that is due waits for quietFor without a query, but no longer than overdue.
	quietFor, overdue = 10 * time.Second, 10 * time.Minute
	// After a grooming, the table rests for restFactor times as long, and at least leastRest.
	restFactor, leastRest = 10, time.Minute
)

func (g *Groomer) loop() {
	defer close(g.done)
	var stored map[string]int64
	for look := 1; background.Sleep(g.life, lookEvery); look++ {
		if look%countEvery == 0 {
			stored = g.storedRows()
		}
		copies := g.Keeper.Copies()
		g.forgetAllBut(copies)
		for _, c := range copies {
			g.countAdded(c)
			if !g.isDue(c, stored[c.Table.Name]) {
				continue
			}
			delete(stored, c.Table.Name)
			if err := g.groom(g.life, c, false); err != nil && g.life.Err() == nil {
				g.Logger.Warn("cannot groom a table", "table", c.Source.Names[0], "cause", err)
			}
		}
	}
}

// storedRows counts each table's rows, live or dead. A failure only puts off a grooming.
func (g *Groomer) storedRows() map[string]int64 {
	conn, err := g.DB.Connect()
	if err != nil {
		return nil
	}
	defer conn.Close()
	rows, _ := conn.Strings(g.life, "SELECT table_name, estimated_size::VARCHAR FROM duckdb_tables() WHERE database_name = current_database()")
	stored := make(map[string]int64, len(rows))
	for _, row := range rows {
		stored[row[0]], _ = strconv.ParseInt(row[1], 10, 64)
	}
	return stored
}

func (g *Groomer) forgetAllBut(copies []incremental.Copy) {
	names, oids := map[string]bool{}, map[uint32]bool{}
	for _, c := range copies {
		names[c.Table.Name], oids[c.Source.OID] = true, true
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	maps.DeleteFunc(g.tables, func(name string, _ *state) bool { return !names[name] })
	maps.DeleteFunc(g.usage, func(oid uint32, _ *usage) bool { return !oids[oid] })
}

func (g *Groomer) countAdded(c incremental.Copy) {
	if !g.working.TryAcquire(1) {
		return
	}
	defer g.working.Release(1)
	added := g.Store.takeAdded(c.Table.Name)
	g.mutex.Lock()
	s := g.state(c)
	s.Added += added
	now := s.order
	g.mutex.Unlock()
	if added > 0 && len(now.Keys) > 0 {
		g.save(c, now)
	}
}

// save is not part of the transaction that changed the rows: an order that is out of date only mistimes a grooming.
func (g *Groomer) save(c incremental.Copy, o order) {
	value, _ := json.Marshal(o)
	if err := table.Transact(g.life, g.Store.Store, func(tx table.Tx) error { return tx.Save(c.Table.Name+orderSuffix, value) }); err != nil {
		g.Logger.Debug("cannot save a table's order", "cause", err)
	}
}

func (g *Groomer) isDue(c incremental.Copy, stored int64) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	s, now := g.state(c), time.Now()
	if u := g.usage[c.Source.OID]; u != nil && u.queries >= pickQueries {
		s.picked = u.pick(s.picked)
		delete(g.usage, c.Source.OID)
	}
	keys, chosen := g.keys(c)
	unsorted := len(keys) > 0 && !slices.Equal(keys, s.Keys)
	stray, dead := len(keys) > 0 && s.Added >= max(leastRows, c.Rows/strayPart), stored-c.Rows >= max(leastRows, c.Rows/deadPart)
	if !unsorted && !stray && !dead {
		s.dueSince = time.Time{}
		return false
	}
	if s.dueSince.IsZero() {
		s.dueSince = now
	}
	// A table that is mostly dead rows slows the queries more than its grooming would.
	return now.After(s.restUntil) && (unsorted && chosen || stored > 2*c.Rows || now.Sub(g.lastQuery) > quietFor || now.Sub(s.dueSince) > overdue)
}

// groom waits for another grooming only if it was called for: what the schedule wants may be what is being done.
func (g *Groomer) groom(ctx context.Context, c incremental.Copy, called bool) error {
	asked := time.Now()
	if called {
		if err := g.working.Acquire(ctx, 1); err != nil {
			return err
		}
	} else if !g.working.TryAcquire(1) {
		return nil
	}
	defer g.working.Release(1)
	g.mutex.Lock()
	keys, _ := g.keys(c)
	s := g.state(c)
	done := s.groomed.After(asked) && slices.Equal(s.Keys, keys)
	g.mutex.Unlock()
	if done {
		return nil
	}
	began := time.Now()
	result, err := g.rewrite(ctx, c, keys)
	took := time.Since(began)
	if err == nil {
		g.save(c, result)
		g.Logger.Info("groomed", "table", c.Source.Names[0], "rows", c.Rows, "took", took)
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if err == nil {
		s.order, s.groomed = result, time.Now()
	}
	// Keys that were set meanwhile get no rest.
	if now, _ := g.keys(c); slices.Equal(now, keys) {
		s.dueSince, s.restUntil = time.Time{}, time.Now().Add(max(restFactor*took, leastRest))
	}
	return err
}
