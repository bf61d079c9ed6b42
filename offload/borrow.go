package offload

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// borrowTries is how often a busy source is asked for a quiet moment.
const borrowTries = 3

// momentSQL gives the transactions that have ended, and a fence that is past their commits.
const momentSQL = "SELECT pg_catalog.pg_current_snapshot(), " + fenceSQL

// pinBorrowing serves a query that joins accelerated tables to small ones that are not. Those are read from
// the source before and after the copy is pinned. If their row versions are the same both times, they were
// the same at the copy's commit too, unless a row came and went in between. That takes two commits.
func (x *execution) pinBorrowing(ctx context.Context, bound *tree.Query, refusal error) (*tree.Query, error) {
	copied, small := x.session.router.splitTables(ctx, bound)
	if len(copied.Tables) == 0 {
		return nil, refusal
	}
	requests := []wire.Request{{SQL: momentSQL}}
	for _, t := range small {
		sql, ok := ducksql.BorrowSQL(t)
		if !ok {
			return nil, refusal
		}
		requests = append(requests, wire.Request{SQL: sql})
	}
	requests = append(requests, requests[0])
	for range borrowTries {
		before, err := x.source.firstRows(requests)
		if err != nil {
			return nil, err
		}
		contents := before[1 : len(before)-1]
		if slices.ContainsFunc(contents, func(row []string) bool { return row[0] == "" }) {
			break
		}
		request := x.pinRequest(copied)
		request.MaxAge = 0
		if request.Fence, err = strconv.ParseUint(before[len(before)-1][1], 10, 64); err != nil {
			return nil, err
		}
		if x.snapshot, err = x.session.router.Accelerator.Pin(ctx, request); err != nil {
			return nil, err
		}
		after, err := x.source.firstRows(requests)
		if err != nil {
			return nil, err
		}
		if slices.EqualFunc(contents, after[1:len(after)-1], slices.Equal) && ended(after[len(after)-1][0])-ended(before[0][0]) < 2 {
			rows := map[*tree.Table]string{}
			for i, t := range small {
				rows[t] = contents[i][0]
			}
			return bound.WithRows(rows), nil
		}
		x.release()
	}
	return nil, refusal
}

// splitTables narrows a query's tables to those that are ready in the copy, and returns the others too.
func (r *Router) splitTables(ctx context.Context, bound *tree.Query) (*tree.Query, []*tree.Table) {
	// Without a status, none is ready.
	status, _ := r.Accelerator.Status(ctx)
	ready := map[uint32]bool{}
	for _, t := range status.Tables {
		ready[t.OID] = t.State == replica.Ready
	}
	copied := *bound
	copied.Tables = nil
	var others []*tree.Table
	for _, t := range bound.Tables {
		if slices.ContainsFunc(t.Leaves, func(leaf tree.Leaf) bool { return !ready[leaf.OID] }) {
			others = append(others, t)
		} else {
			copied.Tables = append(copied.Tables, t)
		}
	}
	return &copied, others
}

// ended counts the transactions that a snapshot, xmin:xmax:running, shows as over.
func ended(snapshot string) int64 {
	parts := strings.Split(snapshot, ":")
	next, _ := strconv.ParseInt(parts[1], 10, 64)
	return next - int64(len(strings.FieldsFunc(parts[2], func(r rune) bool { return r == ',' })))
}

func lacksTable(err error) bool {
	refusal, ok := errors.AsType[*replica.Refusal](err)
	return ok && refusal.Cause == replica.NotAccelerated
}

// firstRows runs queries of one row each.
func (s *source) firstRows(requests []wire.Request) ([][]string, error) {
	batches, err := s.Exec(requests...)
	rows := make([][]string, len(batches))
	for i, batch := range batches {
		for row := range batch.All() {
			for _, value := range row {
				rows[i] = append(rows[i], string(value))
			}
		}
	}
	return rows, err
}
