package offload

import (
	"context"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/offload/ducksql"
	"accelproxy/offload/trinosql"
)

// Engine is what holds a copy of tables and can be given a query over them.
type Engine interface {
	Capabilities() Capabilities
	// Holds says which tables it has now.
	Holds(ctx context.Context) func(tree.Leaf) bool
	// Pin holds tables at one commit. A *replica.Refusal says why it cannot.
	Pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error)
	// Compile prints a query for a snapshot that Pin gave.
	Compile(query *tree.Query, snapshot replica.Snapshot, source ducksql.Source, rewrites ...ducksql.Rewrite) (*ducksql.Plan, error)
}

// Capabilities are what the pipeline may rely on.
type Capabilities struct {
	// Summaries says that its snapshots offer summaries.
	Summaries bool
	// SourceSnapshot says that the source is read under the very snapshot that the copy is pinned at.
	SourceSnapshot bool
}

// duckDB is the engine of the nodes.
type duckDB struct{ replica.Accelerator }

func (duckDB) Capabilities() Capabilities { return Capabilities{Summaries: true} }

func (d duckDB) Holds(ctx context.Context) func(tree.Leaf) bool {
	// Without a status, none is ready.
	status, _ := d.Status(ctx)
	ready := map[uint32]bool{}
	for _, t := range status.Tables {
		ready[t.OID] = t.State == replica.Ready
	}
	return func(leaf tree.Leaf) bool { return ready[leaf.OID] }
}

func (duckDB) Compile(query *tree.Query, snapshot replica.Snapshot, source ducksql.Source, rewrites ...ducksql.Rewrite) (*ducksql.Plan, error) {
	return ducksql.Print(query, snapshot.Pinned(), snapshot.Handle(), source, rewrites...)
}

// trino is the engine of a snapshot that lies in the cluster. The node's DuckDB finishes what Trino has begun.
type trino struct {
	Engine
	guarded bool
}

func (t trino) Capabilities() Capabilities {
	can := t.Engine.Capabilities()
	can.Summaries = false
	return can
}

func (t trino) Compile(query *tree.Query, snapshot replica.Snapshot, source ducksql.Source, _ ...ducksql.Rewrite) (*ducksql.Plan, error) {
	plan, err := t.Engine.Compile(query, snapshot, source, trinosql.Split(t.guarded))
	// A worker may die, and the source can take over only until a row is sent. Validation has no use for that.
	if err == nil && !t.Capabilities().SourceSnapshot {
		plan.CanFail = true
	}
	return plan, err
}
