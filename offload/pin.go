package offload

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"accelproxy/control/history"
	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/settings"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

const (
	// longestAutoWait is how long auto waits for the copy where there is no benefit test.
	longestAutoWait = 5 * time.Second
	// pinGrace is what a node gets beyond the wait to say anything at all.
	pinGrace = 100 * time.Millisecond
)

var errLate = eligibility.Refuse(eligibility.Behind, "the accelerator did not answer within accel.wait_for_data")

// pin opens a snapshot of the query's tables. It returns the query with the rows of those that the source supplied.
func (x *execution) pin(ctx context.Context) (query *tree.Query, err error) {
	defer x.stage(ctx, history.Wait)()
	query = x.bound.Query
	written, err := x.writtenTables()
	if err != nil {
		return nil, err
	}
	values, err := x.evaluateOnce()
	if err != nil {
		return nil, err
	}
	if err = written.refusal(query); err == nil {
		err = x.pinTables(ctx, x.pinRequest(query.Tables))
	}
	if (lacksTable(err) || errors.Is(err, errWritten)) && len(query.Tables) > 1 {
		holds := x.engine.Holds(ctx)
		query, err = x.pinWithSmallTables(ctx, func(leaf tree.Leaf) bool { return holds(leaf) && !written[leaf.OID] }, err)
	}
	if x.pinned = err == nil; x.pinned && values != nil {
		query = query.WithValues(values)
	}
	return query, err
}

func (x *execution) pinTables(ctx context.Context, request replica.PinRequest) (err error) {
	if !x.engine.Capabilities().SourceSnapshot {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.Wait+pinGrace*time.Duration(x.crowd()), errLate)
		defer cancel()
	}
	if x.snapshot, err = x.engine.Pin(ctx, request); err != nil {
		x.snapshot = nil
		return cmp.Or(context.Cause(ctx), err)
	}
	x.session.pins.Add(1)
	return nil
}

func (x *execution) pinRequest(tables []*tree.Table) replica.PinRequest {
	chosen := x.session.settings
	request := replica.PinRequest{Fence: x.state.fence, MaxAge: chosen.RefreshAge, Wait: chosen.WaitForData, Node: chosen.Accelerator, Estimate: x.estimate}
	request.Server, request.Collations = x.state.server, x.bound.Collations()
	if chosen.RefreshAge == settings.AnyAge {
		request.Fence, request.MaxAge = 0, 0
	}
	if request.Wait == settings.AutoWait {
		request.Wait = longestAutoWait
		if x.estimate > 0 {
			request.Wait, request.Impatient = min(x.estimate/2*time.Duration(x.crowd()), longestAutoWait), true
		}
	}
	for _, table := range tables {
		for _, leaf := range table.Leaves {
			request.Tables = append(request.Tables, replica.Want{OID: leaf.OID, Fingerprint: leaf.Fingerprint})
		}
	}
	slices.SortFunc(request.Tables, func(a, b replica.Want) int { return cmp.Compare(a.OID, b.OID) })
	request.Tables = slices.Compact(request.Tables)
	if service := x.session.router.Summaries; service == nil || !service.Serves(x.shape.Hash) {
		request.Filters = x.bound.Filters()
	}
	if transaction := x.transaction(x.state.snapshot); transaction != nil {
		request.Transaction, request.Fence = transaction, x.state.fence
	}
	return request
}

func lacksTable(err error) bool {
	refusal, ok := errors.AsType[*replica.Refusal](err)
	return ok && refusal.Cause == replica.NotAccelerated
}

// writtenSQL finds every table that the transaction may have changed, by whatever path: each write keeps a lock
// to the end. The copy has none of those changes.
const writtenSQL = `SELECT relation FROM pg_catalog.pg_lock_status() WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid()
  AND relation IS NOT NULL AND mode OPERATOR(pg_catalog.<>) ALL ('{AccessShareLock,RowShareLock,SIReadLock}')`

var errWritten = eligibility.Refuse(eligibility.Transaction, "the transaction has written to a table that the query reads")

type tableSet map[uint32]bool

func (x *execution) writtenTables() (tableSet, error) {
	if !x.state.written {
		return nil, nil
	}
	batches, err := x.source.memo.Exec(wire.Request{SQL: writtenSQL, Keep: true})
	if err != nil {
		return nil, err
	}
	written := tableSet{}
	for row := range batches[0].All() {
		oid, _ := strconv.ParseUint(string(row[0]), 10, 32)
		written[uint32(oid)] = true
	}
	return written, nil
}

func (written tableSet) refusal(query *tree.Query) error {
	for _, table := range query.Tables {
		if slices.ContainsFunc(table.Leaves, func(leaf tree.Leaf) bool { return written[leaf.OID] }) {
			return errWritten
		}
	}
	return nil
}

// largestTable counts the rows of the query's. It is zero if any hides rows, since a verdict would tell of their number.
func (x *execution) largestTable() (most int64) {
	for _, table := range x.bound.Tables {
		if table.Relation.PoliciesApply || table.Privileged {
			return 0
		}
		most = max(most, ducksql.TableRows(x.snapshot.Pinned(), table))
	}
	return most
}
