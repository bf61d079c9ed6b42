package advise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/eligibility"
	"accelproxy/eligibility/bind"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/direct"
	"accelproxy/internal/report"
	"accelproxy/internal/wire"
	"accelproxy/offload"
)

// hiddenText is what pg_stat_statements shows of another role's statement.
const hiddenText = "<insufficient privilege>"

const syntaxError = "42601"

type assessor struct {
	conn     *pgx.Conn
	pipeline *offload.Router
	leaves   map[uint32]leaf
	// measure runs statements whose time is not known.
	measure bool
	// tables has each relation that a statement reads.
	tables    map[uint32]*tree.Relation
	untrusted untrusted
}

// assess fills in the verdict. It returns only an error that ends the study.
func (a *assessor) assess(ctx context.Context, s *Statement) error {
	err := a.analyse(ctx, s)
	if err == nil {
		s.Route = onAccelerator
		return nil
	}
	if ctx.Err() != nil || a.conn.IsClosed() {
		return err
	}
	s.Route, s.Estimate = onSource, s.Source
	if refusal, ok := errors.AsType[*eligibility.Refusal](err); ok {
		s.Reason, s.Detail = string(refusal.Reason), refusal.Detail
		if s.fix == "" {
			s.fix = refusal.Advice()
		}
		return nil
	}
	s.Route, s.Reason, s.Detail = unknown, "not_analysed", err.Error()
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		s.Detail = s.file.Locate(failure.Message, failure.Position)
		if failure.Code == syntaxError && !s.normalized {
			s.Reason, s.fix = "syntax_error", "Mend the statement: PostgreSQL does not take it either."
		}
	}
	if s.fix == "" {
		s.fix = "Give the URL the application's search_path and rights, or put the statement in a .sql file with its literals."
	}
	return nil
}

var (
	tooQuick = &eligibility.Refusal{Reason: eligibility.NoGain, Detail: "the source answers it quickly"}
	writes   = &eligibility.Refusal{Reason: eligibility.NotReadOnly, Detail: "writes and utility statements"}
)

const nothingToDo = "Nothing to do: this work belongs on the source."

func (a *assessor) analyse(ctx context.Context, s *Statement) error {
	if s.sql == hiddenText {
		s.fix = "Run advise as a member of pg_read_all_stats."
		return errors.New("the statements of other roles are hidden")
	}
	d, err := newDraft(s.sql)
	if err != nil {
		return err
	}
	statement, err := bind.Parse(d.sql)
	if refusal, ok := errors.AsType[*eligibility.Refusal](err); ok && refusal.Reason == eligibility.NotReadOnly {
		s.fix = nothingToDo
		return writes
	}
	describe := func(sql string, types []uint32) (call wire.Call, err error) {
		err = direct.ReadOnly(ctx, a.conn, "", s.settings, func() (err error) {
			call, err = direct.Describe(ctx, a.conn, sql, types)
			return err
		})
		return call, err
	}
	if err != nil && !s.normalized {
		// PostgreSQL tells a typo from syntax that is newer than our parser.
		_, verdict := describe(s.sql, nil)
		return cmp.Or(verdict, err)
	} else if err != nil {
		return err
	}
	if err := a.untrusted.check(statement); err != nil {
		s.fix = "Run advise as a role that is no superuser, and a member of pg_read_all_data and pg_read_all_stats."
		return err
	}
	call, err := d.describe(describe)
	var cost float64
	if err == nil {
		cost, err = a.plan(ctx, s, d.sql, call.Params)
	}
	if !s.Measured {
		s.Source = sourceTime(cost)
	}
	switch {
	case s.Measured && s.Source < leastTime*report.Millis(s.Calls):
		s.fix = nothingToDo
		return tooQuick
	case err != nil:
		return err
	}
	return direct.ReadOnly(ctx, a.conn, "", s.settings, func() error { return a.weigh(ctx, s, d.sql, call.Params, cost) })
}

// weigh follows the proxy's steps: bind, find the tables, test the benefit, print.
func (a *assessor) weigh(ctx context.Context, s *Statement, sql string, params []wire.Param, cost float64) error {
	for i, p := range params {
		if samples[p.OID] != "" {
			params[i].Value = []byte(samples[p.OID])
		}
	}
	bound, err := a.pipeline.Rehearse(ctx, direct.Backend(ctx, a.conn), sql, params)
	if err != nil {
		return err
	}
	if a.measure && !s.Measured && len(params) == 0 {
		began := time.Now()
		if _, err := direct.Send(ctx, a.conn, wire.Request{SQL: sql}).Close(); err != nil {
			return err
		}
		s.Source, s.Measured = report.Of(time.Since(began)), true
	}
	cells := a.cells(bound.Query)
	if !s.Measured {
		s.Source = sourceTimeOver(cost, cells)
	}
	if cost < eligibility.DefaultMinCost && !s.normalized && (!s.Measured || s.Source < leastTime) {
		s.fix = nothingToDo
		return tooQuick
	}
	if err := a.findTables(s, bound.Query); err != nil {
		return err
	}
	asks := 0
	switch plan, err := bound.Compile(ctx); {
	case err == nil:
		asks = len(plan.Asks)
	case len(params) > 0 && errors.As(err, new(*pgconn.PgError)):
		// Our stand-in for a value did not suit it. The application's would.
	default:
		return err
	}
	mean := s.Source / report.Millis(s.Calls)
	estimate := acceleratorTime(mean, cells, asks)
	if estimate >= mean {
		s.fix = nothingToDo
		return &eligibility.Refusal{Reason: eligibility.NoGain, Detail: "the accelerator would be no faster"}
	}
	s.Estimate = estimate * report.Millis(s.Calls)
	return nil
}

func (a *assessor) findTables(s *Statement, bound *tree.Query) error {
	for _, t := range bound.Tables {
		if r := t.Relation; !slices.Contains(s.relations, r.OID) {
			s.relations, s.Tables, a.tables[r.OID] = append(s.relations, r.OID), append(s.Tables, r.Schema+"."+r.Name), r
		}
		for _, l := range t.Leaves {
			if obstacle := a.leaves[l.OID].obstacle; obstacle != "" {
				s.fix = fmt.Sprintf("%s: %s", l.Name, obstacle)
				return eligibility.Refuse(eligibility.NotAccelerated, "%s cannot be copied as it is", l.Name)
			}
		}
	}
	return nil
}

// cells counts the values that the accelerator may scan: it has no indexes.
func (a *assessor) cells(bound *tree.Query) (cells float64) {
	for _, t := range bound.Tables {
		used := 0
		for _, c := range t.Columns {
			if c.Used {
				used++
			}
		}
		for _, l := range t.Leaves {
			cells += float64(used) * float64(a.leaves[l.OID].Rows)
		}
	}
	return cells
}
