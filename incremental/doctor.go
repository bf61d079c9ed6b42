package incremental

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"accelproxy/incremental/source"
)

// Finding is the result of one of Doctor's checks.
type Finding = source.Finding

// Doctor checks that the source is set up, and changes nothing.
func Doctor(ctx context.Context, config Config) ([]Finding, error) {
	s, db, err := config.connect()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	findings, err := db.Requirements(ctx)
	if err != nil {
		return nil, err
	}
	limit, err := db.WALLimit(ctx, s.MaxRetainedWAL, s.UnboundedSlot)
	if err != nil {
		return nil, err
	}
	guard, err := db.GuardFinding(ctx, s.PublishUnguarded, s.AssignIdentity)
	if err != nil {
		return nil, err
	}
	access, err := db.AccessFinding(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := (&upstream{setup: s, db: db}).tableFindings(ctx)
	return append(append(findings, limit, guard, access), tables...), err
}

// tableFindings all pass, since what cannot be copied only stays on the source. They cover the choices that the
// data folder holds, if it can be read.
func (u *upstream) tableFindings(ctx context.Context) (findings []Finding, err error) {
	note := func(about, format string, args ...any) {
		findings = append(findings, Finding{Check: "table " + about, OK: true, Detail: fmt.Sprintf(format, args...)})
	}
	chosen, err := u.loadChoices()
	if err == nil {
		u.exclusions, err = source.LoadExclusions(u.ExcludeColumns, filepath.Join(u.DataDir, exclusionsFile))
	}
	if err != nil {
		note("choices", "those made by procedure are not covered: %v", err)
		chosen = choices{configured: u.tables}
		if u.exclusions, err = source.LoadExclusions(u.ExcludeColumns, ""); err != nil {
			return nil, err
		}
	}
	entries, err := u.db.List(ctx)
	if err != nil {
		return nil, err
	}
	fit := 0
	for _, e := range entries {
		if !chosen.wants(e) {
			continue
		}
		name := e.Names[0].String()
		if u.AssignIdentity && e.Obstacle == source.NoIdentity && e.Identity != "" {
			note(name, "will be given REPLICA IDENTITY %s", e.Identity)
		} else if reason := u.db.Reason(e); reason != "" {
			note(name, "stays on the source: %s", reason)
			continue
		}
		d, err := u.db.Describe(ctx, e.OID)
		if errors.Is(err, pgx.ErrNoRows) {
			continue
		} else if err != nil {
			return nil, err
		}
		d.FullIdentity = d.FullIdentity || e.Obstacle == source.NoIdentity
		l, err := newLayout(d, "", u.exclusions.Peek(d))
		if err != nil {
			note(name, "stays on the source: %v", err)
			continue
		}
		fit++
		for _, a := range d.Attributes {
			if reason := l.Omitted[a.Number]; reason != "" {
				note(name, "column %s is not copied: %s", pgx.Identifier{a.Name}.Sanitize(), reason)
			}
		}
	}
	return append(findings, Finding{Check: "tables", OK: true, Detail: fmt.Sprintf("%d can be accelerated", fit)}), nil
}
