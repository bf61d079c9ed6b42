package offload

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/frontend"
	"accelproxy/internal/replica"
	"accelproxy/internal/settings"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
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

// Pin starts a trial of the tables that a query reads. The backend is in a READ COMMITTED transaction, and has
// checked the query's privileges.
func (r *Router) Pin(ctx context.Context, client frontend.Client, backend wire.Backend, sql string, params []wire.Param) (*Trial, error) {
	t := &Trial{session: &session{router: r, client: client, class: r.Rules.For(client.User, client.Database, client.Application, client.Address)}}
	x, bound, err := t.bind(backend, sql, wire.Call{Params: params})
	if err == nil && x.probe.obstacle != nil {
		err = x.probe.obstacle
	}
	if err != nil {
		return nil, t.refusal(ctx, err)
	}
	if err = t.pin(ctx, x, bound); lacksTable(err) {
		// The tables that are left may be small enough to borrow.
		copied, _ := r.splitTables(ctx, bound)
		if t.lacking = err; len(copied.Tables) > 0 {
			err = t.pin(ctx, x, copied)
		}
	}
	if err != nil {
		return nil, t.refusal(ctx, err)
	}
	return t, nil
}

func (t *Trial) pin(ctx context.Context, x *execution, bound *tree.Query) (err error) {
	request := x.pinRequest(bound)
	request.Export, request.Fence, request.MaxAge, request.Wait = true, x.probe.fence, 0, trialWait
	t.Tables = request.Tables
	t.snapshot, err = t.session.router.Accelerator.Pin(ctx, request)
	return err
}

// lacks reports whether this version of a table is not among those pinned.
func (t *Trial) lacks(leaf tree.Leaf) bool {
	return !slices.Contains(t.Tables, replica.Want{OID: leaf.OID, Fingerprint: leaf.Fingerprint})
}

// borrow reads from the source, which is at the same commit, the tables that are not pinned.
func (t *Trial) borrow(x *execution, bound *tree.Query) (*tree.Query, error) {
	contents := map[*tree.Table]string{}
	for _, table := range bound.Tables {
		if !slices.ContainsFunc(table.Leaves, t.lacks) {
			continue
		}
		sql, ok := ducksql.BorrowSQL(table)
		if !ok || t.lacking == nil {
			return nil, cmp.Or(t.lacking, errNotPinned)
		}
		rows, err := x.source.firstRows([]wire.Request{{SQL: sql}})
		if err != nil {
			return nil, err
		}
		if contents[table] = rows[0][0]; contents[table] == "" {
			return nil, t.lacking
		}
	}
	return bound.WithRows(contents), nil
}

func (t *Trial) bind(backend wire.Backend, sql string, call wire.Call) (x *execution, bound *tree.Query, err error) {
	s := t.session
	if s.router.History.Off() {
		return nil, nil, switchedOff
	}
	x = newExecution(&query{session: s, sql: sql, shape: s.router.shapes.Of([]byte(sql))}, backend, call)
	if x.probe, err = runProbe(backend); err != nil {
		return nil, nil, err
	}
	if s.settings, err = settings.Parse(x.probe.raw); err != nil {
		return nil, nil, eligibility.Refuse(eligibility.Setting, "%v", err)
	}
	x.source.zoneKey = x.probe.zoneKey
	bound, err = x.bind()
	return x, bound, err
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

// Run answers a query over the pinned tables. The backend is in a transaction that has joined the snapshot.
func (t *Trial) Run(ctx context.Context, backend wire.Backend, sql string, call wire.Call) (frontend.Rows, error) {
	r, err := t.run(ctx, backend, sql, call, false)
	if errors.Is(err, errBulky) {
		r, err = t.run(ctx, backend, sql, call, true)
	}
	if err != nil {
		return nil, t.refusal(ctx, err)
	}
	return unrecorded{r}, nil
}

func (t *Trial) run(ctx context.Context, backend wire.Backend, sql string, call wire.Call, bulky bool) (*rows, error) {
	x, bound, err := t.bind(backend, sql, call)
	if err == nil {
		bound, err = t.borrow(x, bound)
	}
	if err != nil {
		return nil, err
	}
	if x.snapshot = (borrowed{t.snapshot}); bulky {
		bound = bound.AsBulky()
	}
	r := newRows(x)
	return r, r.attend(ctx, func(ctx context.Context) error {
		plan, err := x.print(bound)
		if err == nil {
			err = r.open(ctx, plan)
		}
		// The snapshot takes another query only once this one has ended.
		for failed := error(nil); errors.Is(err, errBulky) && r.cursor != nil && failed == nil; {
			_, failed = r.read(ctx)
		}
		return err
	})
}

// Close releases both snapshots.
func (t *Trial) Close() { t.snapshot.Close() }

type borrowed struct{ replica.Snapshot }

func (borrowed) Close() {}

type unrecorded struct{ *rows }

func (r unrecorded) Close() { r.abandon() }
