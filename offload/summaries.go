package offload

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/eligibility"
	"accelproxy/eligibility/bind"
	"accelproxy/eligibility/catalog"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/direct"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
	"accelproxy/offload/summary"
)

// print translates the query for its snapshot, whose summaries it reads where it can.
func (x *execution) print(bound *tree.Query) (*ducksql.Plan, error) {
	service := x.session.router.Summaries
	x.rewriter = summary.Rewriter{
		Pinned: x.snapshot.Pinned(), Propose: service != nil && service.Automatic, TimeZone: x.source.Parameter("TimeZone"),
	}
	return ducksql.Print(bound, x.snapshot.Pinned(), x.snapshot.Handle(), x.source, x.rewriter.Rewrite)
}

func (x *execution) noteSummaries() {
	if service := x.session.router.Summaries; service != nil {
		service.Note(x.shape.Hash, &x.rewriter)
	}
}

// DefineSummary reads the query of a summary in its author's session.
func (r *Router) DefineSummary(backend wire.Backend, sql string) (d replica.Definition, err error) {
	// PostgreSQL words a syntax error better, but must only be given a SELECT.
	if _, err := bind.Parse(sql); err != nil && asRefusal(err).Reason == eligibility.NotReadOnly {
		return d, eligibility.Refuse(eligibility.Unsupported, "it must be one SELECT")
	}
	if _, err := backend.Exec(wire.Request{SQL: "EXPLAIN (COSTS) " + sql}); err != nil {
		return d, err
	}
	bound, err := bindOn(&r.catalogs, backend, sql)
	if err != nil {
		return d, err
	}
	return summary.Define(bound, imagined(bound), untabulated{&source{backend: backend}})
}

func bindOn(catalogs *catalog.Cache, backend wire.Backend, sql string) (*tree.Query, error) {
	statement, err := bind.Parse(sql)
	if err != nil {
		return nil, err
	}
	view, err := catalogs.Open(backend)
	if err != nil {
		return nil, err
	}
	return bind.Query(view, statement, nil)
}

// PlanSummaries returns a node's planner, which connects to the source for each call.
func PlanSummaries(url string) replica.Planner {
	var catalogs catalog.Cache
	var tabulated zones
	return func(ctx context.Context, definitions []replica.Definition, tables map[uint32]replica.Table) ([]replica.Plan, error) {
		conn, err := direct.Connect(ctx, url, "accelproxy summaries")
		if err != nil {
			return nil, err
		}
		defer conn.Close(context.WithoutCancel(ctx))
		if _, err := conn.Exec(ctx, "SET search_path = ''; SET DateStyle = ISO; SET standard_conforming_strings = on"); err != nil {
			return nil, err
		}
		backend, plans := direct.Backend(ctx, conn), make([]replica.Plan, len(definitions))
		for i, d := range definitions {
			var bound *tree.Query
			if _, err = conn.Exec(ctx, "SELECT pg_catalog.set_config('TimeZone', $1, false)", d.TimeZone); err == nil {
				bound, err = bindOn(&catalogs, backend, d.SQL)
			}
			if err == nil {
				plans[i].Recipes, err = summary.Recipes(bound, replica.Pinned{Tables: tables}, &source{backend: backend, zones: &tabulated, zoneKey: d.TimeZone})
			}
			if refusal, ok := errors.AsType[*eligibility.Refusal](err); ok {
				plans[i] = replica.Plan{Problem: summary.Why(refusal)}
			} else if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && asRefusal(err) != nil {
				plans[i] = replica.Plan{Problem: pgErr.Message}
			} else if err != nil {
				return nil, err
			}
		}
		return plans, nil
	}
}
