package offload

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/budget"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// lateSortBytes bounds a result that is sorted in the proxy's memory.
const lateSortBytes = 32 << 20

// errBulky has a query printed again, with its sort inside DuckDB, which can spill.
var errBulky error = eligibility.Refuse(eligibility.TooComplex, "a sorted result that is too large for the proxy's memory")

// unsorted gathers a result for sortLate.
type unsorted struct {
	wire.Batch
	memory budget.Memory
}

// add claims what sorting the rows will take as well: their copies, and a slice for each value.
func (u *unsorted) add(batch wire.Batch, columns int) error {
	const copies, perRow, perValue = 4, 96, 24
	if len(u.Data)+len(batch.Data) > lateSortBytes || !u.memory.Grow(copies*len(batch.Data)+batch.Rows*(perRow+perValue*columns)) {
		return errBulky
	}
	u.Extend(batch)
	return nil
}

// sorter orders rows one key at a time, so that PostgreSQL is asked only about the values that break a tie.
type sorter struct {
	source *source
	budget *eligibility.Budget
	// wanted is how many of the first rows count.
	wanted int
}

type sortedRow struct {
	values [][]byte
	rank   int
}

// sortLate orders and cuts rows whose last columns are the keys, and drops those columns.
func sortLate(source *source, work *eligibility.Budget, order *ducksql.LateSort, all wire.Batch) (sorted wire.Batch, err error) {
	rows := make([]sortedRow, 0, all.Rows)
	var cells [][]byte
	for row := range all.All() {
		if cells == nil {
			cells = make([][]byte, 0, all.Rows*len(row))
		}
		cells = append(cells, row...)
		rows = append(rows, sortedRow{values: cells[len(cells)-len(row):]})
	}
	if len(rows) == 0 {
		return sorted, nil
	}
	offset, s := int(min(max(order.Offset, 0), int64(len(rows)))), sorter{source, work, len(rows)}
	if order.Limit >= 0 {
		s.wanted = int(min(int64(offset)+order.Limit, int64(len(rows))))
	}
	first, ties := len(rows[0].values)-len(order.Keys), []tie{{0, rows}}
	for i, key := range order.Keys {
		if ties, err = s.refine(ties, key, first+i); err != nil {
			return sorted, err
		}
	}
	for _, row := range rows[offset:s.wanted] {
		sorted.Append(row.values[:first]...)
	}
	return sorted, nil
}

// tie is a run of rows that the keys so far cannot tell apart.
type tie struct {
	start int
	rows  []sortedRow
}

// refine sorts each tie by a key, and returns the ties that are left.
func (s sorter) refine(ties []tie, key ducksql.LateKey, column int) (left []tie, _ error) {
	compare := func(a, b sortedRow) int { return bytes.Compare(a.values[column], b.values[column]) }
	if key.Order != "" {
		ranked, err := s.rank(ties, key, column)
		if err != nil {
			return nil, err
		}
		if compare = func(a, b sortedRow) int { return cmp.Compare(a.rank, b.rank) }; !ranked {
			compare = func(a, b sortedRow) int { return key.Compare(a.values[column], b.values[column]) }
		}
	}
	for _, t := range ties {
		slices.SortFunc(t.rows, compare)
		for from, to := 0, 1; from < len(t.rows) && t.start+from < s.wanted; from, to = to, to+1 {
			for to < len(t.rows) && compare(t.rows[from], t.rows[to]) == 0 {
				to++
			}
			if to-from > 1 {
				left = append(left, tie{t.start + from, t.rows[from:to]})
			}
		}
	}
	return left, nil
}

// rank orders a column's distinct values, by the key's Collation or else by asking PostgreSQL. It is false where
// the rows had better be compared directly, since few values recur and the ties are small.
func (s sorter) rank(ties []tie, key ducksql.LateKey, column int) (bool, error) {
	// A value that is not among the first stays unranked.
	const unranked = math.MaxInt - 1
	const smallTie = 16
	ranks, numbers := []int{math.MaxInt}, map[string]int{}
	if key.NullsFirst {
		ranks[0] = -1
	}
	var distinct wire.Batch
	rows := 0
	for _, t := range ties {
		rows += len(t.rows)
		for i := range t.rows {
			value := t.rows[i].values[column]
			number, seen := numbers[string(value)]
			if value == nil {
				number = 0
			} else if !seen {
				number, ranks = len(ranks), append(ranks, unranked)
				numbers[string(value)] = number
				distinct.Append(value)
			}
			t.rows[i].rank = number
		}
	}
	switch {
	case key.Collation != nil && 2*distinct.Rows > rows && rows < smallTie*len(ties):
		return false, nil
	case key.Collation != nil:
		values := make([][]byte, 0, distinct.Rows)
		for row := range distinct.All() {
			values = append(values, row[0])
		}
		for i, rank := range key.Collation.Ranks(values) {
			if ranks[i+1] = int(rank); key.Desc {
				ranks[i+1] = len(values) - int(rank)
			}
		}
	case distinct.Rows > 1:
		// The source would have had to sort these too, so only their size counts.
		if err := s.budget.Spend(0, len(distinct.Data)); err != nil {
			return false, err
		}
		most := distinct.Rows
		if len(ties) == 1 {
			most = min(most, s.wanted-ties[0].start)
		}
		ranked, err := s.source.within(func(given string) string { return key.RankSQL(given, most) }, nil, []*tree.Type{tree.TextType}, nil, distinct)
		if err != nil {
			return false, err
		}
		for row := range ranked.All() {
			if ranks[numbers[string(row[0])]], err = strconv.Atoi(string(row[1])); err != nil {
				return false, err
			}
		}
	}
	for _, t := range ties {
		for i := range t.rows {
			t.rows[i].rank = ranks[t.rows[i].rank]
		}
	}
	return true, nil
}
