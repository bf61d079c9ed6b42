package offload

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// quietTries is how often a busy source is asked for a quiet moment.
const quietTries = 3

// pinWithSmallTables serves a query that joins copied tables to small ones that are not. Those are read from
// the source before and after the copy is pinned. If their row versions are the same both times, they were
// the same at the copy's commit too, unless a row came and went in between. That takes two commits.
func (x *execution) pinWithSmallTables(ctx context.Context, held func(tree.Leaf) bool, refusal error) (*tree.Query, error) {
	var copied, small []*tree.Table
	requests := []wire.Request{{SQL: momentSQL}}
	for _, t := range x.bound.Tables {
		if !slices.ContainsFunc(t.Leaves, func(leaf tree.Leaf) bool { return !held(leaf) }) {
			copied = append(copied, t)
		} else if sql, ok := ducksql.SmallTableSQL(t); ok {
			small, requests = append(small, t), append(requests, wire.Request{SQL: sql})
		} else {
			return nil, refusal
		}
	}
	requests = append(requests, requests[0])
	for try := 0; try < quietTries && copied != nil; try++ {
		before, err := x.source.firstRows(requests)
		if err != nil {
			return nil, err
		}
		if x.bound.Once != nil && ended(before[len(small)+1][0]) != ended(x.state.snapshot) {
			// The functions were called under an earlier snapshot.
			break
		}
		rows := map[*tree.Table]string{}
		for i, t := range small {
			if rows[t] = before[i+1][0]; rows[t] == "" {
				return nil, refusal
			}
		}
		request := x.pinRequest(copied)
		request.MaxAge, request.Transaction = 0, x.transaction(before[0][0])
		if request.Fence, err = strconv.ParseUint(before[len(small)+1][1], 10, 64); err != nil {
			return nil, err
		}
		if err = x.pinTables(ctx, request); err != nil {
			return nil, err
		}
		if same, err := x.unchanged(requests, before); same || err != nil {
			return x.bound.WithRows(rows), err
		}
		x.release()
	}
	return nil, refusal
}

// unchanged reads the small tables again. The first and the last request are momentSQL.
func (x *execution) unchanged(requests []wire.Request, before [][]string) (bool, error) {
	if x.engine.Capabilities().SourceSnapshot || x.state.repeatable {
		return true, nil
	}
	after, err := x.source.firstRows(requests)
	last := len(requests) - 1
	return err == nil && slices.EqualFunc(before[1:last], after[1:last], slices.Equal) && ended(after[last][0])-ended(before[0][0]) < 2, err
}

// ended counts the transactions that a snapshot, xmin:xmax:running, shows as over.
func ended(snapshot string) int64 {
	parts := strings.Split(snapshot, ":")
	next, _ := strconv.ParseInt(parts[1], 10, 64)
	return next - int64(len(strings.FieldsFunc(parts[2], func(r rune) bool { return r == ',' })))
}

// firstRows runs queries of one row each.
func (s *source) firstRows(requests []wire.Request) ([][]string, error) {
	batches, err := s.Exec(requests...)
	rows := make([][]string, len(batches))
	for i, batch := range batches {
		rows[i] = firstRow(batch)
	}
	return rows, err
}
