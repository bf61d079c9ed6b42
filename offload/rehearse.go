package offload

import (
	"context"
	"errors"
	"maps"

	"accelproxy/eligibility/tree"
	"accelproxy/frontend"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// Rehearsal is a bound query on its way through the pipeline, for a source that has no copy yet.
type Rehearsal struct {
	*tree.Query
	x *execution
}

// Rehearse binds a query. The Router needs no Config for it.
func (r *Router) Rehearse(ctx context.Context, backend wire.Backend, sql string, params []wire.Param) (*Rehearsal, error) {
	engine := &imaginary{}
	x := newExecution(r.session(frontend.Client{}).query([]byte(sql)), engine, backend, wire.Call{Params: params})
	if err := x.bind(ctx); err != nil {
		return nil, err
	}
	engine.pinned = imagined(x.bound.Query)
	return &Rehearsal{x.bound.Query, x}, nil
}

// Compile prints the query as if its tables were in the copy, with ordinary values in every column.
func (r *Rehearsal) Compile(ctx context.Context) (*ducksql.Plan, error) {
	if _, err := r.x.pin(ctx); err != nil {
		return nil, err
	}
	return r.x.compile(r.Query)
}

// imaginary is an engine, and its one snapshot, that has every table and no row.
type imaginary struct {
	duckDB
	pinned replica.Pinned
}

func (*imaginary) Capabilities() Capabilities { return Capabilities{SourceSnapshot: true} }

func (e *imaginary) Pin(context.Context, replica.PinRequest) (replica.Snapshot, error) { return e, nil }

func (e *imaginary) Compile(query *tree.Query, snapshot replica.Snapshot, source ducksql.Source, rewrites ...ducksql.Rewrite) (*ducksql.Plan, error) {
	return e.duckDB.Compile(query, snapshot, untabulated{source}, rewrites...)
}

func (e *imaginary) Pinned() replica.Pinned { return e.pinned }
func (*imaginary) Handle() int64            { return 0 }
func (*imaginary) Close()                   {}

func (*imaginary) Query(replica.Query) (replica.Cursor, error) { return nil, errors.ErrUnsupported }

func imagined(bound *tree.Query) replica.Pinned {
	pinned := replica.Pinned{Tables: map[uint32]replica.Table{}}
	for _, table := range bound.Tables {
		for _, leaf := range table.Leaves {
			columns := map[int16]replica.Column{}
			for number := range maps.Values(leaf.Numbers) {
				columns[number] = replica.Column{Digits: 6, Scale: 4}
			}
			pinned.Tables[leaf.OID] = replica.Table{Name: "t", Columns: columns}
		}
	}
	return pinned
}

// untabulated spares the source the tables of time zones, which only a run would read.
type untabulated struct{ ducksql.Source }

func (untabulated) Offsets(func(string) string, bool) (string, error) { return "", nil }
