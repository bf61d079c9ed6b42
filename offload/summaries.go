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
	"accelproxy/offload/summary"
)

// DefineSummary reads the query of a summary in its author's session.
func (r *Router) DefineSummary(backend wire.Backend, sql string) (d replica.Definition, err error) {
	// PostgreSQL words a syntax error better, but must only be given a SELECT.
	if _, err := bind.Parse(sql); err != nil && asRefusal(err).Reason == eligibility.NotReadOnly {
		return d, eligibility.Refuse(eligibility.Unsupported, "it must be one SELECT")
	}
	if _, err := backend.Exec(wire.Request{SQL: "EXPLAIN (COSTS) " + sql}); err != nil {
		return d, err
	}
	bound, err := bindOn(&r.trees.Catalogs, backend, sql)
	if err != nil {
		return d, err
	}
	return summary.Define(bound, imagined(bound), untabulated{newSource(backend, nil, r.zones)})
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
	tabulated := newZones()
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
				from := newSource(backend, nil, tabulated)
				from.zoneKey = d.TimeZone
				plans[i].Recipes, err = summary.Recipes(bound, replica.Pinned{Tables: tables}, from)
			}
			if refusal, ok := errors.AsType[*eligibility.Refusal](err); ok {
				plans[i] = replica.Plan{Problem: refusal.Why()}
			} else if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && asRefusal(err) != nil {
				plans[i] = replica.Plan{Problem: pgErr.Message}
			} else if err != nil {
				return nil, err
			}
		}
		return plans, nil
	}
}
