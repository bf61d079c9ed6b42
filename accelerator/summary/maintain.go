package summary

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"reflect"
	"slices"
	"time"

	"accelproxy/accelerator/duck"
	"accelproxy/incremental"
	"accelproxy/internal/background"
	"accelproxy/internal/replica"
)

const (
	lookEvery = 250 * time.Millisecond
	// A log is folded at foldRows, or when it has waited for foldAfter. Until then each query reads it.
	foldRows, foldAfter = 2048, 5 * time.Second
	// planTimeout bounds the source's part in planning, and replanAfter is the rest after it has failed.
	planTimeout, replanAfter = 30 * time.Second, 2 * time.Second
	// A summary that failed rests for twice as long each time.
	firstRest, longestRest = time.Second, 1024 * time.Second
)

func (k *Keeper) loop() {
	defer close(k.done)
	for rest := lookEvery; background.Sleep(k.life, rest); {
		if k.working.Acquire(k.life, 1) != nil {
			return
		}
		rest = lookEvery
		if err := k.maintain(k.life); err != nil {
			k.Logger.Debug("cannot plan the summaries", "cause", err)
			rest = replanAfter
		}
		k.working.Release(1)
	}
}

// maintain brings the summaries in line with the definitions, the catalog and the logs.
func (k *Keeper) maintain(ctx context.Context) (err error) {
	k.review()
	if len(k.entries) == 0 && len(k.logs) == 0 {
		return nil
	}
	copies := k.Copies.Copies()
	k.closeLogs(ctx, copies)
	k.foldLogs(ctx)
	if err := k.plan(ctx, copies); err != nil {
		return err
	}
	for _, e := range k.entries {
		k.complete(ctx, e)
		k.refresh(ctx, e)
	}
	return nil
}

// plan gives a recipe for each leaf to the entries that are new, due another try, or older than a change to the copies.
func (k *Keeper) plan(ctx context.Context, copies []incremental.Copy) error {
	tables, catalog := make(map[uint32]replica.Table, len(copies)), uint64(0)
	for _, c := range copies {
		digest := fnv.New64a()
		_, _ = fmt.Fprint(digest, c.Source.Names, c.Source.Fingerprint, c.Table.Name, c.Pinned.Columns)
		tables[c.Source.OID], catalog = c.Pinned, catalog+digest.Sum64()
	}
	var due []*entry
	var definitions []replica.Definition
	for _, e := range k.entries {
		resting := !e.retryAt.IsZero() && time.Now().Before(e.retryAt)
		if !e.declined && !resting && (catalog != k.catalog || !e.retryAt.IsZero() || e.recipes == nil && e.problem == "") {
			due, definitions = append(due, e), append(definitions, e.Definition)
		}
	}
	if due == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	plans, err := k.Planner(ctx, definitions, tables)
	if err != nil {
		return err
	}
	k.catalog = catalog
	for i, e := range due {
		if plans[i].Problem != "" && e.problem == "" && e.built {
			k.Logger.Warn("a summary is retired", "name", e.Name, "cause", plans[i].Problem)
		}
		e.recipes, e.problem, e.retryAt = plans[i].Recipes, plans[i].Problem, time.Time{}
		k.discard(e, func(p *part) bool { return !reflect.DeepEqual(p.recipe, e.recipes[p.log.oid]) || e.problem != "" })
	}
	k.publish()
	return nil
}

// complete builds the parts that an entry lacks.
func (k *Keeper) complete(ctx context.Context, e *entry) {
	for _, oid := range slices.Sorted(maps.Keys(e.recipes)) {
		if e.parts[oid] != nil || e.problem != "" {
			continue
		}
		if err := k.build(ctx, e, oid); err != nil && ctx.Err() == nil {
			k.fail(e, err)
		}
		// Others' logs must not grow for as long as many builds take.
		k.foldLogs(ctx)
	}
	if len(e.parts) > 0 && len(e.parts) == len(e.recipes) {
		e.built = true
		e.rests.Reset()
	}
}

// refresh builds again the parts in which a query has found a least or greatest value deleted.
func (k *Keeper) refresh(ctx context.Context, e *entry) {
	if time.Now().Before(e.refreshAt) || !k.notes.takeMissed(e.Name) {
		return
	}
	began := time.Now()
	for oid, p := range maps.Clone(e.parts) {
		var lost int64
		err := k.connected(func(conn *duck.Conn) (err error) { lost, err = conn.Count(ctx, p.lostSQL()); return err })
		if err == nil && lost > 0 && e.parts[oid] == p {
			err = k.build(ctx, e, oid)
		}
		if err != nil && ctx.Err() == nil {
			k.fail(e, err)
			return
		}
	}
	// That stays within the budget of an automatic one.
	e.refreshAt = time.Now().Add(2 * timePart * time.Since(began))
}

// fail retires an entry for a while.
func (k *Keeper) fail(e *entry, err error) {
	// DuckDB's message may quote a row.
	if e.problem = err.Error(); duck.IsData(err) {
		e.problem = "an expression fails for some row, or needs PostgreSQL's help with it"
	}
	if e.automatic() && (duck.IsData(err) || errors.Is(err, errTooFine) || errors.Is(err, errUnkeyed)) {
		k.decline(e, e.problem)
		return
	}
	k.Logger.Warn("a summary is retired for now", "name", e.Name, "cause", e.problem)
	e.retryAt = time.Now().Add(e.rests.NextBackOff())
	k.discard(e, all)
	k.publish()
}

func all(*part) bool { return true }

// discard drops some of an entry's parts.
func (k *Keeper) discard(e *entry, which func(*part) bool) {
	var gone []*part
	maps.DeleteFunc(e.parts, func(_ uint32, p *part) bool {
		if which(p) {
			gone = append(gone, p)
		}
		return which(p)
	})
	if gone != nil {
		k.publish()
	}
	for _, p := range gone {
		k.tidy(p.dropSQL())
	}
}

// closeLogs drops the logs that are spoiled, are of an earlier copy, or serve no summary.
func (k *Keeper) closeLogs(ctx context.Context, copies []incremental.Copy) {
	names := make(map[uint32]string, len(copies))
	for _, c := range copies {
		names[c.Source.OID] = c.Table.Name
	}
	for oid, l := range k.logs {
		if !l.spoiled.Load() && names[oid] == l.of && slices.ContainsFunc(k.entries, func(e *entry) bool { return e.reading(l) != nil }) {
			continue
		}
		k.closeLog(ctx, l)
	}
}

// reading lists the parts that read a log.
func (e *entry) reading(l *log) (parts []*part) {
	for _, p := range e.parts {
		if p.reads(l) {
			parts = append(parts, p)
		}
	}
	return parts
}

func (k *Keeper) closeLog(ctx context.Context, l *log) {
	l.spoiled.Store(true)
	for _, e := range k.entries {
		k.discard(e, func(p *part) bool { return p.reads(l) })
	}
	// An apply that is writing to the log must end before the log is dropped. None matters if the table is gone.
	_ = k.Copies.WithLock(ctx, l.oid, func(incremental.Copy) error { return nil })
	k.Store.setLog(l.of, nil)
	delete(k.logs, l.oid)
	k.tidy("DROP TABLE IF EXISTS " + l.table.Name)
}

func (k *Keeper) foldLogs(ctx context.Context) {
	for _, l := range k.logs {
		if n := l.pending.Load(); !l.spoiled.Load() && (n >= foldRows || n > 0 && time.Since(l.folded) > foldAfter) {
			if err := k.transact(ctx, []*log{l}, nil); err != nil && ctx.Err() == nil {
				k.Logger.Warn("cannot fold changes into the summaries", "cause", err)
				l.spoiled.Store(true)
			}
		}
	}
}
