package offload

import (
	"context"
	"errors"
	"slices"
	"time"

	"accelproxy/eligibility"
	"accelproxy/eligibility/bind"
	"accelproxy/eligibility/catalog"
	"accelproxy/eligibility/tree"
	"accelproxy/frontend"
	"accelproxy/internal/replica"
	"accelproxy/internal/settings"
	"accelproxy/internal/telemetry"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
	"accelproxy/offload/summary"
	"accelproxy/priority"
)

// patience is how long auto waits for the copy where there is no benefit test.
const patience = 5 * time.Second

// execution is one run of a query, from the probe to its last row.
type execution struct {
	*query
	source *source
	call   wire.Call
	began  time.Time
	probe  probe
	// estimate is the source's likely time, where the benefit test ran.
	estimate   time.Duration
	sourcePlan sourcePlan
	// foreseen is how many values PostgreSQL is expected to be asked about.
	foreseen float64
	catalog  *catalog.Catalog
	ahead    *pinning
	snapshot replica.Snapshot
	rewriter summary.Rewriter
	// pinned is set once the accelerator has taken the query: only then can it fail.
	pinned bool
}

func newExecution(q *query, backend wire.Backend, call wire.Call) *execution {
	return &execution{
		query: q, call: call, began: time.Now(),
		source: &source{backend: backend, params: call.Params, zones: &q.session.router.zones},
	}
}

func (x *execution) release() {
	x.dropAhead()
	if x.snapshot != nil {
		x.snapshot.Close()
		x.snapshot = nil
	}
}

// start runs the query as far as its first rows.
func (x *execution) start(ctx context.Context) (frontend.Rows, error) {
	bound, err := x.classify(ctx)
	if err != nil {
		return nil, err
	}
	r := newRows(x)
	run := func(ctx context.Context) error {
		plan, err := x.prepare(ctx, bound)
		if err != nil {
			return err
		}
		defer telemetry.Begin(ctx, telemetry.Execute)()
		limited, cancel := eligibility.Limit(ctx, x.estimate)
		defer cancel()
		if err = r.open(limited, plan); err != nil && limited.Err() != nil && ctx.Err() == nil {
			x.shape.RanAccelerated(x.cost, time.Since(x.began))
			return context.Cause(limited)
		}
		return err
	}
	return r, r.attend(ctx, func(ctx context.Context) error {
		if err = run(ctx); !errors.Is(err, errBulky) {
			return err
		}
		x.release()
		bound = bound.AsBulky()
		return run(ctx)
	})
}

// classify gives the bound query, or the reason why it stays on the source.
func (x *execution) classify(ctx context.Context) (_ *tree.Query, err error) {
	defer telemetry.Begin(ctx, telemetry.Classify)()
	s, backend := x.session, x.source.backend
	if x.probe, err = runProbe(backend); err != nil {
		return nil, err
	}
	x.source.zoneKey = x.probe.zoneKey
	if s.settings, err = settings.Parse(x.probe.raw); err != nil {
		s.settings = settings.Default()
		return nil, err
	}
	s.stale = x.shape.SetsConfig
	_, barred := s.router.History.Barred(x.shape.Hash)
	switch {
	case s.settings.Mode == settings.None:
		return nil, modeNone
	case s.router.History.Off():
		return nil, switchedOff
	case barred:
		return nil, &eligibility.Refusal{Reason: eligibility.Barred}
	case x.probe.obstacle != nil && !testsBenefit(s.settings):
		return nil, x.probe.obstacle
	}
	if x.probe.obstacle == nil {
		x.pinAhead(ctx)
	}
	if !testsBenefit(s.settings) && !x.call.Unplanned {
		return x.bind()
	}
	// EXPLAIN checks privileges too.
	if x.sourcePlan, err = x.planOnSource(); err == nil && testsBenefit(s.settings) {
		err = x.weigh()
	}
	if err != nil {
		return nil, err
	}
	// This comes after the benefit test, which must learn that the look-ups of a writing transaction are cheap.
	if x.probe.obstacle != nil {
		return nil, x.probe.obstacle
	}
	return x.bind()
}

func (x *execution) bind() (*tree.Query, error) {
	statement, err := bind.Parse(x.sql)
	if err != nil {
		return nil, err
	}
	if x.catalog, err = x.session.router.catalogs.Open(x.source); err != nil {
		return nil, err
	}
	var types []uint32
	for _, p := range x.call.Params {
		types = append(types, p.OID)
	}
	return bind.Query(x.catalog, statement, types)
}

// readsUserTable tells a query that mode ALL must refuse from one that belongs to the source in any mode.
func (x *execution) readsUserTable(refusal *eligibility.Refusal) bool {
	if refusal.Reason == eligibility.NoTable {
		return false
	}
	if x.catalog == nil {
		var err error
		if x.catalog, err = x.session.router.catalogs.Open(x.source.backend); err != nil {
			return true
		}
	}
	return bind.OnlyReadsUserData(x.catalog, x.sql)
}

// prepare waits for the copy, and prints the query for the snapshot that it gets.
func (x *execution) prepare(ctx context.Context, bound *tree.Query) (_ *ducksql.Plan, err error) {
	end := telemetry.Begin(ctx, telemetry.Wait)
	x.snapshot, err = x.pin(ctx, x.pinRequest(bound))
	if lacksTable(err) && len(bound.Tables) > 1 {
		bound, err = x.pinBorrowing(ctx, bound, err)
	}
	end()
	if err != nil {
		return nil, err
	}
	x.pinned = true
	plan, err := x.print(bound)
	if err != nil {
		return nil, err
	}
	return plan, x.forecast(plan)
}

// freshness is a request without its tables.
func (x *execution) freshness(estimate time.Duration) replica.PinRequest {
	chosen := x.session.settings
	request := replica.PinRequest{Fence: x.probe.fence, MaxAge: chosen.RefreshAge, Wait: chosen.WaitForData, Node: chosen.Accelerator}
	if chosen.RefreshAge == settings.AnyAge {
		request.Fence, request.MaxAge = 0, 0
	}
	if request.Wait == settings.AutoWait {
		request.Wait = patience
		if testsBenefit(chosen) {
			request.Wait = min(estimate/2, patience)
		}
	}
	return request
}

func (x *execution) pinRequest(bound *tree.Query) replica.PinRequest {
	request := x.freshness(x.estimate)
	for _, table := range bound.Tables {
		for _, leaf := range table.Leaves {
			request.Tables = append(request.Tables, replica.Want{OID: leaf.OID, Fingerprint: leaf.Fingerprint})
		}
	}
	slices.SortFunc(request.Tables, func(a, b replica.Want) int { return int(a.OID) - int(b.OID) })
	request.Tables = slices.Compact(request.Tables)
	if service := x.session.router.Summaries; service == nil || !service.Serves(x.shape.Hash) {
		request.Filters = bound.Filters()
	}
	return request
}

func (x *execution) priority() priority.Level {
	// The setting was checked when it was read.
	asked, _ := priority.ParseImportance(x.session.settings.Importance)
	return x.session.class.Clamp(asked).Level()
}
