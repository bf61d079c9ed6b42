package incremental

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/incremental/bucket"
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// step takes a table from one state to the next.
type step struct {
	t    *tracked
	from *loaded
	cut  bucket.Cut
	// to is the layout afterwards.
	to *layout
	// copied names transactions that the first copy holds.
	copied  func(changelog.Transaction) bool
	upsert  bool
	witness witness
	seen    source.Snapshot

	result  *loaded
	changes int64
}

// newStep takes a table's transactions that commit before a position, as far as a snapshot sees them. The caller
// holds mu.
func (a *applier) newStep(t *tracked, to *layout, position uint64, seen source.Snapshot) *step {
	c := &a.receiver.cursor
	if seen.Covers(c.horizon) {
		c.horizon = seen
	}
	return &step{t: t, from: t.loaded, to: to, cut: t.bucket.Cut(position, seen.Sees), witness: c.Witness, seen: seen}
}

// apply writes the step's changes and its progress. The caller holds the table's lock.
func (a *applier) apply(ctx context.Context, tx table.Tx, s *step) error {
	target := &bucket.Target{Tx: tx, Table: s.to.Table, Rows: s.from.Rows, Upsert: s.upsert, Bounds: make([]replica.Column, len(s.to.Table.Columns))}
	for i, c := range s.to.Table.Columns {
		target.Bounds[i] = s.from.pinned.Columns[c.Number]
	}
	if s.to != s.from.layout {
		if err := s.from.alter(tx, s.to, target.Bounds); err != nil {
			return err
		}
	}
	target.Skip = func(tx changelog.Transaction) bool { return s.copied != nil && s.copied(tx) }
	target.Complete = func(rows []table.Row) error { return a.generate(ctx, s.to, rows, target.Bounds) }
	target.Places = func(r *changelog.Relation) ([]int, error) {
		places, err := s.to.places(s.from.layout, r)
		for i, place := range places {
			if place >= 0 && r.Columns[i].Flags&changelog.FlagWithheld != 0 {
				target.Bounds[place].Unfit = true
			}
		}
		target.Amend = s.from.amendment(s.to, places)
		return places, err
	}
	if err := s.cut.Apply(target, a.space); err != nil {
		return err
	}
	p := progress{max(s.from.Next, s.cut.Next), target.Rows, target.Bounds, s.witness, s.seen, s.from.Migrations}
	if s.to != s.from.layout {
		p.Migrations++
	}
	s.result, s.changes = newLoaded(s.to, p), target.Changes
	return save(tx, s.to.Table.Name, s.result.progress)
}

// install publishes a committed step. The caller holds mu.
func (a *applier) install(s *step) {
	s.t.loaded, s.t.failures, s.t.trouble, s.t.appliedAt = s.result, 0, "", time.Now()
	s.t.pauses.Reset()
	s.t.bucket.Remove(s.cut, a.keep)
	a.rows.Add(s.changes)
}

// generate fills in the generated columns that the stream omits. One that cannot be computed becomes unfit.
func (a *applier) generate(ctx context.Context, l *layout, rows []table.Row, bounds []replica.Column) error {
	for i, c := range l.Table.Columns {
		attribute := l.Source.Attributes[c.Number-1]
		if attribute.Streamed || bounds[i].Unfit {
			continue
		}
		// An unfit input may have been read back from the store.
		if slices.ContainsFunc(attribute.Inputs, func(n int16) bool { return bounds[l.index(n)].Unfit }) {
			bounds[i].Unfit = true
			continue
		}
		inputs := make([]table.Row, len(attribute.Inputs))
		for j, number := range attribute.Inputs {
			inputs[j] = make(table.Row, len(rows))
			for r, at := 0, l.index(number); r < len(rows); r++ {
				inputs[j][r] = rows[r][at]
			}
		}
		values, err := a.db.Generate(ctx, l.Source, attribute, inputs, len(rows))
		if pg, ok := errors.AsType[*pgconn.PgError](err); ok && (pg.Code[:2] == "22" || pg.Code[:2] == "42") {
			a.logger.Warn("a generated column is no longer accelerated", "table", l.Source.Names[0].String(), "column", attribute.Name, "cause", err)
			bounds[i].Unfit = true
		} else if err != nil {
			return err
		}
		for r, value := range values {
			rows[r][i] = value
		}
	}
	return nil
}
