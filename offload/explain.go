package offload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/frontend"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// explain answers EXPLAIN ACCELERATION [ANALYZE].
func (s *session) explain(rest []byte) frontend.Statement {
	word, sql := sqltext.FirstKeyword(rest)
	if !sqltext.Is(word, "acceleration") {
		return nil
	}
	word, after := sqltext.FirstKeyword(sql)
	analyze := sqltext.Is(word, "analyze") || sqltext.Is(word, "analyse")
	if analyze {
		sql = after
	}
	q := s.query([]byte(strings.TrimSpace(string(sql))))
	// The option keeps a further ANALYZE from running the statement on the source.
	return &report{
		standIn: "EXPLAIN (COSTS) " + q.sql, tag: "EXPLAIN",
		lines: func(ctx context.Context, backend wire.Backend, call wire.Call) ([]string, error) {
			return newExecution(q, duckDB{s.router.Accelerator}, backend, call).explain(ctx, analyze)
		},
		declined: wire.Errorf("0A000", "EXPLAIN ACCELERATION must be sent by itself, or inside BEGIN"),
	}
}

func (x *execution) explain(ctx context.Context, analyze bool) ([]string, error) {
	defer x.release()
	var plan *ducksql.Plan
	var measured []string
	// Nothing runs on the source, so the text means what it does now.
	x.call.Fresh = true
	defer x.memory.Release()
	err := x.classify(ctx)
	if err == nil && analyze {
		plan, measured, err = x.analyze(ctx)
	} else if err == nil {
		plan, err = x.prepare(ctx, x.sourcePlan.size())
	}
	refusal := asRefusal(err)
	if isSourceError(err) && (refusal == nil || !x.pinned) {
		return nil, failed(err)
	}
	lines := []string{"Mode: " + x.session.settings.Mode.String()}
	if x.cost > 0 {
		lines = append(lines, fmt.Sprintf("Planner cost: %.0f", x.cost))
	}
	if analyze {
		lines = slices.Concat(lines, measured, x.timings())
	}
	if err != nil {
		if refusal == nil {
			x.session.router.Logger.Warn("the accelerator failed", "shape", x.shape.Hash, "error", err)
			refusal = eligibility.Refuse(eligibility.NoAccelerator, "see the proxy's log")
		}
		verdict := []string{"Route: source", "Reason: " + refusal.Error(), "Advice: " + refusal.Advice()}
		return slices.Concat(verdict, lines, []string{"PostgreSQL: " + x.query.sql}), nil
	}
	if x.build != nil {
		lines = append(lines, "PostgreSQL stores the result")
	}
	for _, expression := range x.stored.Used {
		lines = append(lines, "Stored expression: "+expression)
	}
	for _, name := range x.rewriter.Used {
		lines = append(lines, "Materialized query table: "+name)
	}
	return slices.Concat([]string{"Route: accelerator", "Reason: eligible"}, lines, plan.Describe()), nil
}

// analyze runs the query on the accelerator, in text format, and drops its rows.
func (x *execution) analyze(ctx context.Context) (_ *ducksql.Plan, lines []string, _ error) {
	x.call.Fields = nil
	for _, column := range x.bound.Root.Out {
		x.call.Fields = append(x.call.Fields, pgproto3.FieldDescription{DataTypeOID: column.Type.OID})
	}
	result, err := x.run(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer result.Close()
	for count := 0; ; {
		batch, err := result.next(ctx)
		if errors.Is(err, io.EOF) {
			return result.plan, []string{fmt.Sprint("Rows: ", count)}, nil
		} else if err != nil {
			return nil, nil, err
		}
		count += batch.Rows
	}
}

func (x *execution) timings() (lines []string) {
	millis := func(d time.Duration) string { return fmt.Sprintf("%.3f ms", d.Seconds()*1000) }
	for stage, took := range x.stages {
		if took > 0 {
			lines = append(lines, fmt.Sprintf("  %-8s %12s", history.Stage(stage), millis(took)))
		}
	}
	return append([]string{"Time: " + millis(x.spent())}, lines...)
}
