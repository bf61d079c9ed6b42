package offload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/eligibility"
	"accelproxy/frontend"
	"accelproxy/internal/settings"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
	"accelproxy/offload/pgsql"
)

// report is a statement that the proxy answers with lines of text. The backend parses a stand-in that has
// the same result column.
type report struct {
	standIn, tag string
	lines        func(context.Context, wire.Backend, wire.Call) ([]string, error)
	declined     error
}

func (r *report) SourceSQL() string     { return r.standIn }
func (*report) Intercept() bool         { return true }
func (r *report) Declined(string) error { return r.declined }
func (*report) Relayed(time.Duration)   {}

func (r *report) Run(ctx context.Context, backend wire.Backend, call wire.Call) (frontend.Rows, error) {
	lines, err := r.lines(ctx, backend, call)
	if err != nil {
		return nil, err
	}
	rows := &textRows{tag: r.tag}
	for _, line := range lines {
		rows.batch.Append([]byte(line))
	}
	return rows, nil
}

type textRows struct {
	batch wire.Batch
	tag   string
}

func (r *textRows) Next(context.Context, wire.Backend) (batch wire.Batch, err error) {
	if batch, r.batch = r.batch, (wire.Batch{}); batch.Rows == 0 {
		err = io.EOF
	}
	return batch, err
}

func (r *textRows) Tag() string { return r.tag }
func (*textRows) Close()        {}

// show answers SHOW accel.last_route.
func (s *session) show(rest []byte) frontend.Statement {
	if word, _ := sqltext.FirstKeyword(bytes.TrimLeft(rest, ` "`)); !sqltext.Is(word, "accel") ||
		!bytes.Contains(bytes.ToLower(bytes.ReplaceAll(rest, []byte(`"`), nil)), []byte(settings.LastRouteName)) {
		return nil
	}
	return &report{
		standIn: fmt.Sprintf(`SELECT E%s::pg_catalog.text AS "%s"`, pgsql.Quote(strings.ReplaceAll(s.route(), `\`, `\\`)), settings.LastRouteName),
		tag:     "SHOW",
		lines: func(context.Context, wire.Backend, wire.Call) ([]string, error) {
			return []string{s.route()}, nil
		},
	}
}

// explain answers EXPLAIN ACCELERATION.
func (s *session) explain(rest []byte) frontend.Statement {
	word, sql := sqltext.FirstKeyword(rest)
	if !sqltext.Is(word, "acceleration") {
		return nil
	}
	q := &query{session: s, sql: strings.TrimSpace(string(sql)), shape: s.router.shapes.Of(sql)}
	// The option keeps a following ANALYZE from running the statement.
	return &report{
		standIn: "EXPLAIN (COSTS) " + q.sql, tag: "EXPLAIN", lines: q.explain,
		declined: wire.Errorf("0A000", "EXPLAIN ACCELERATION must be sent by itself, or inside BEGIN"),
	}
}

func (q *query) explain(ctx context.Context, backend wire.Backend, call wire.Call) ([]string, error) {
	// The stand-in would check privileges only if it ran.
	call.Unplanned = true
	x := newExecution(q, backend, call)
	defer x.release()
	var plan *ducksql.Plan
	bound, err := x.classify(ctx)
	if err == nil {
		plan, err = x.prepare(ctx, bound)
	}
	var pgErr *pgconn.PgError
	if errors.As(err, &pgErr) {
		return nil, pgErr
	}
	lines := []string{"Mode: " + x.session.settings.Mode.String()}
	if x.cost > 0 {
		lines = append(lines, fmt.Sprintf("Planner cost: %.0f", x.cost))
	}
	if err != nil {
		refusal := asRefusal(err)
		if refusal == nil {
			refusal = &eligibility.Refusal{Reason: eligibility.NoAccelerator, Detail: err.Error()}
		}
		verdict := []string{"Route: source", "Reason: " + refusal.Error(), "Advice: " + refusal.Advice()}
		return slices.Concat(verdict, lines, []string{"PostgreSQL: " + q.sql}), nil
	}
	for _, name := range x.rewriter.Used {
		lines = append(lines, "Materialized query table: "+name)
	}
	lines = slices.Concat([]string{"Route: accelerator", "Reason: eligible"}, lines, []string{"DuckDB: " + plan.SQL})
	for i, ask := range plan.Asks {
		lines = append(lines, fmt.Sprintf("PostgreSQL, for ask %d: SELECT %s", i, ask.SQL))
	}
	if plan.Sort != nil {
		for _, key := range plan.Sort.Keys {
			if key.Order != "" {
				lines = append(lines, "PostgreSQL, for the order: ORDER BY "+key.Order+key.Direction)
			}
		}
	} else if plan.Asks == nil {
		lines = append(lines, "PostgreSQL: nothing is left to compute")
	}
	return lines, nil
}
