package offload

import (
	"cmp"
	"context"
	"slices"
	"time"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/frontend"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// trialWait is how long a trial waits for the copy to reach the exported snapshot.
const trialWait = 15 * time.Second

var errNotPinned error = eligibility.Refuse(eligibility.Altered, "the query does not read what was pinned")

// Trial holds the copy at a snapshot that the source has exported, so that both can answer at one commit.
// Its queries skip the mode, the benefit test and any bar, and are not recorded.
type Trial struct {
	// Tables are those of the copy that the pinned query reads.
	Tables []replica.Want

	session  *session
	snapshot replica.Snapshot
	// lacking is the refusal over tables that are not in the copy, if the query reads any.
	lacking error
}

// Pin starts a trial of the tables that a query reads. The backend is in a READ COMMITTED transaction.
func (r *Router) Pin(ctx context.Context, client frontend.Client, backend wire.Backend, sql string, params []wire.Param) (*Trial, error) {
	t := &Trial{session: r.session(client)}
	x, err := t.bind(ctx, backend, sql, wire.Call{Params: params})
	if err == nil && x.state.obstacle != nil {
		err = x.state.obstacle
	}
	if err == nil {
		_, err = x.pin(ctx)
	}
	if err != nil {
		return nil, t.refusal(ctx, err)
	}
	return t, nil
}

// Run answers a query over the pinned tables. The backend is in a transaction that has joined the snapshot.
func (t *Trial) Run(ctx context.Context, backend wire.Backend, sql string, call wire.Call) (frontend.Rows, error) {
	var result *rows
	x, err := t.bind(ctx, backend, sql, call)
	if err == nil {
		result, err = x.run(ctx)
	}
	if err != nil {
		return nil, t.refusal(ctx, err)
	}
	return result, nil
}

func (t *Trial) bind(ctx context.Context, backend wire.Backend, sql string, call wire.Call) (*execution, error) {
	router := t.session.router
	if router.History.Off() {
		return nil, switchedOff
	}
	x := newExecution(t.session.query([]byte(sql)), trialEngine{duckDB{router.Accelerator}, t}, backend, call)
	if err := x.probe(ctx, false); err != nil {
		return nil, err
	}
	return x, x.bind(ctx)
}

// refusal makes an *eligibility.Refusal of every error but a cancel.
func (t *Trial) refusal(ctx context.Context, err error) error {
	if refusal := asRefusal(err); refusal != nil {
		return refusal
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t.session.router.Logger.Warn("a trial on the accelerator failed", "error", err)
	return eligibility.Refuse(eligibility.NoAccelerator, "it failed or was cancelled; see the proxy's log")
}

// Pinned names the exported snapshot, and describes the tables.
func (t *Trial) Pinned() replica.Pinned { return t.snapshot.Pinned() }

// Close releases both snapshots.
func (t *Trial) Close() { t.snapshot.Close() }

// trialEngine exports a snapshot at its first Pin, and gives that same one ever after.
type trialEngine struct {
	duckDB
	trial *Trial
}

func (e trialEngine) Capabilities() Capabilities {
	can := e.duckDB.Capabilities()
	can.SourceSnapshot = true
	return can
}

func (e trialEngine) Holds(ctx context.Context) func(tree.Leaf) bool {
	if e.trial.snapshot == nil {
		return e.duckDB.Holds(ctx)
	}
	return func(leaf tree.Leaf) bool {
		return slices.Contains(e.trial.Tables, replica.Want{OID: leaf.OID, Fingerprint: leaf.Fingerprint})
	}
}

func (e trialEngine) Pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	t := e.trial
	if t.snapshot == nil {
		request.Export, request.MaxAge, request.Wait = true, 0, trialWait
		snapshot, err := e.duckDB.Pin(ctx, request)
		if err != nil {
			t.lacking = err
			return nil, err
		}
		t.snapshot, t.Tables = snapshot, request.Tables
	}
	if slices.ContainsFunc(request.Tables, func(want replica.Want) bool { return !slices.Contains(t.Tables, want) }) {
		return nil, cmp.Or(t.lacking, errNotPinned)
	}
	return shared{t.snapshot}, nil
}

// shared is a snapshot that outlives the execution that uses it.
type shared struct{ replica.Snapshot }

func (shared) Close() {}
