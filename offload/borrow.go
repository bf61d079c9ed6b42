package offload

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/frontend"
	"accelproxy/internal/replica"
	"accelproxy/offload/ducksql"
)

// borrowTries is how often a busy source is asked for a quiet moment.
const borrowTries = 3

// momentSQL gives the transactions that have ended, and a fence that is past their commits.
const momentSQL = "SELECT pg_catalog.pg_current_snapshot(), " + fenceSQL

// pinBorrowing serves a query that joins accelerated tables to small ones that are not. Those are read from
// the source before and after the copy is pinned. If their row versions are the same both times, they were
// the same at the copy's commit too, unless a row came and went in between. That takes two commits.
func (x *execution) pinBorrowing(ctx context.Context, bound *tree.Query, refusal error) error {
	status, err := x.session.router.Accelerator.Status(ctx)
	if err != nil {
		return refusal
	}
	ready := map[uint32]bool{}
	for _, t := range status.Tables {
		ready[t.OID] = t.State == replica.Ready
	}
	copied := *bound
	var small []*tree.Table
	copied.Tables = slices.DeleteFunc(slices.Clone(bound.Tables), func(t *tree.Table) bool {
		missing := slices.ContainsFunc(t.Leaves, func(leaf tree.Leaf) bool { return !ready[leaf.OID] })
		if missing {
			small = append(small, t)
		}
		return missing
	})
	requests := []frontend.Request{{SQL: momentSQL}}
	for _, t := range small {
		sql, ok := ducksql.BorrowSQL(t)
		if !ok || len(copied.Tables) == 0 {
			return refusal
		}
		requests = append(requests, frontend.Request{SQL: sql})
	}
	requests = append(requests, requests[0])
	for range borrowTries {
		before, err := x.source.firstRows(requests)
		if err != nil {
			return err
		}
		contents := before[1 : len(before)-1]
		if slices.ContainsFunc(contents, func(row []string) bool { return row[0] == "" }) {
			break
		}
		request := x.pinRequest(&copied)
		request.MaxAge = 0
		if request.Fence, err = strconv.ParseUint(before[len(before)-1][1], 10, 64); err != nil {
			return err
		}
		if x.snapshot, err = x.session.router.Accelerator.Pin(ctx, request); err != nil {
			return err
		}
		after, err := x.source.firstRows(requests)
		if err != nil {
			return err
		}
		if slices.EqualFunc(contents, after[1:len(after)-1], slices.Equal) && ended(after[len(after)-1][0])-ended(before[0][0]) < 2 {
			for i, t := range small {
				t.Borrowed = contents[i][0]
			}
			return nil
		}
		x.release()
	}
	return refusal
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
func (s *source) firstRows(requests []frontend.Request) ([][]string, error) {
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
