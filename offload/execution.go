package offload

import (
	"context"
	"errors"
	"time"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/eligibility/catalog"
	"accelproxy/eligibility/tree"
	"accelproxy/eligibility/treecache"
	"accelproxy/internal/budget"
	"accelproxy/internal/replica"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/telemetry"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
	"accelproxy/offload/model"
	"accelproxy/offload/stored"
	"accelproxy/offload/summary"
	"accelproxy/priority"
)

// execution is one pass of a query through the pipeline. Each step fills in the fields that stand under its name.
type execution struct {
	*query
	// sql is the SELECT: all of the statement, or the query of its build.
	sql    string
	build  *model.Build
	engine Engine
	source *source
	call   wire.Call
	key    treecache.Key
	began  time.Time
	stages history.Stages

	// probe
	state      backendState
	sourcePlan sourcePlan
	// estimate is the source's likely time, where the benefit test ran.
	estimate time.Duration

	// bind
	bound *treecache.Bound
	// memory stands for the tree and what is made of it. Whoever calls classify releases it.
	memory budget.Memory
	stamp  *replica.Stamp

	// pin. pinned stays set once the engine has taken the query: only then can it fail.
	snapshot replica.Snapshot
	pinned   bool

	// compile. foreseen is how many values PostgreSQL is expected to be asked about.
	rewriter summary.Rewriter
	stored   stored.Rewriter
	foreseen float64
	// guarded is set once a value has failed the query in Trino.
	guarded bool

	// run. Only a client's query has a race.
	race *race
}

func newExecution(q *query, engine Engine, backend wire.Backend, call wire.Call) *execution {
	return &execution{
		query: q, sql: q.sql, engine: engine, call: call, began: time.Now(), source: newSource(backend, call.Params, q.session.router.zones),
		key: treecache.KeyOf(q.session.client.User, q.sql, call.Params, backend),
	}
}

func (x *execution) release() {
	if x.snapshot != nil {
		x.snapshot.Close()
		x.session.pins.Add(-1)
		x.snapshot = nil
	}
}

var spans = map[history.Stage]telemetry.Stage{history.Wait: telemetry.Wait, history.Run: telemetry.Execute, history.Asks: telemetry.Finish}

// stage times a step. One that happens within another is taken out of that one's time.
func (x *execution) stage(ctx context.Context, stage history.Stage) (end func()) {
	endSpan := func() {}
	if span, ok := spans[stage]; ok {
		endSpan = telemetry.Begin(ctx, span)
	}
	began, before := time.Now(), x.spent()
	return func() {
		x.stages[stage] += time.Since(began) - (x.spent() - before)
		endSpan()
	}
}

func (x *execution) spent() (total time.Duration) {
	for _, d := range x.stages {
		total += d
	}
	return total
}

// classify is the steps that need no engine: the probe, the benefit test and binding.
func (x *execution) classify(ctx context.Context) error {
	defer telemetry.Begin(ctx, telemetry.Classify)()
	if err := x.split(); err != nil {
		return err
	}
	if err := x.probe(ctx, true); err != nil {
		return err
	}
	if err := x.admit(); err != nil {
		return err
	}
	var err error
	if x.memory, err = sqltext.Reserve(x.sql); err != nil {
		return eligibility.Refuse(eligibility.TooComplex, "%v", err)
	}
	if err := x.bind(ctx); err != nil {
		return err
	}
	if err := x.checkMeaning(); err != nil {
		return err
	}
	return x.stampCatalog()
}

func (x *execution) bind(ctx context.Context) (err error) {
	defer x.stage(ctx, history.Bind)()
	if x.bound, err = x.session.router.trees.Bind(x.source.memo, x.key, x.call.Params); err == nil {
		x.source.memo.Soon(catalog.Authorization(x.bound.Privileges))
	}
	return err
}

// prepare pins the query's tables, and compiles it for the snapshot that it gets.
func (x *execution) prepare(ctx context.Context, size tree.Size) (*ducksql.Plan, error) {
	query, err := x.pin(ctx)
	if err != nil {
		return nil, err
	}
	x.race.pinned()
	query = query.OfSize(size)
	defer x.stage(ctx, history.Compile)()
	var plan *ducksql.Plan
	if err = x.weighProbes(); err == nil {
		plan, err = x.compile(query)
	}
	if err == nil {
		err = x.forecast(plan)
	}
	// Even a refusal may tell something of the rows.
	if denied := catalog.Authorize(x.source.memo, query.Privileges); denied != nil && !isSourceError(err) {
		return nil, denied
	}
	if err == nil {
		x.session.router.trees.Remember(x.key, x.bound, x.source.evaluated)
	}
	return plan, err
}

func (x *execution) compile(query *tree.Query) (*ducksql.Plan, error) {
	engine, service := x.engine, x.session.router.Summaries
	if x.snapshot.Pinned().Cluster {
		engine = trino{engine, x.guarded}
	}
	var rewrites []ducksql.Rewrite
	// What is stored was printed with all its digits.
	if engine.Capabilities().Summaries && ducksql.ExactFloats(x.source.Parameter) {
		x.rewriter = summary.Rewriter{Pinned: x.snapshot.Pinned(), Propose: service != nil && service.Automatic, TimeZone: x.source.Parameter("TimeZone"),
			Missed: x.rewriter.Missed}
		x.stored = stored.Rewriter{Pinned: x.snapshot.Pinned(), Propose: service != nil && service.Expressions}
		rewrites = append(rewrites, x.rewriter.Rewrite, x.stored.Rewrite)
	}
	return engine.Compile(query, x.snapshot, x.source, rewrites...)
}

// run takes a bound query as far as its first rows. From then on the source can no longer answer in its place.
func (x *execution) run(ctx context.Context) (*rows, error) {
	r := newRows(x)
	attempt := func(ctx context.Context, size tree.Size) error {
		plan, err := x.prepare(ctx, size)
		if err != nil {
			return err
		}
		return r.open(ctx, plan)
	}
	err := r.attend(ctx, x.race, func(ctx context.Context) error {
		ctx, cancel := x.limit(ctx)
		defer cancel()
		err := attempt(ctx, x.sourcePlan.size())
		if refusal := asRefusal(err); refusal != nil && refusal.Reason == eligibility.DataError && !x.engine.Capabilities().SourceSnapshot &&
			(x.rewriter.Fallible != nil || r.plan != nil && r.plan.Fragments != nil) {
			// A summary may have lost a least or greatest value, which the table still has. And DuckDB takes more values than Trino.
			r.discard(ctx)
			x.rewriter.Missed, x.guarded = x.rewriter.Fallible, true
			err = attempt(ctx, x.sourcePlan.size())
		}
		if errors.Is(err, errBulky) {
			r.discard(ctx)
			err = attempt(ctx, tree.Bulky)
		}
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	})
	if err != nil {
		return nil, x.overran(err)
	}
	return r, nil
}

func (x *execution) priority() priority.Level {
	// The setting was checked when it was read.
	asked, _ := priority.ParseImportance(x.session.settings.Importance)
	return x.session.class.Clamp(asked).Level()
}
