package offload

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// lateSortBytes bounds a result that is sorted in the proxy's memory.
const lateSortBytes = 32 << 20

// errBulky has a query printed again, with its sort inside DuckDB, which can spill.
var errBulky error = eligibility.Refuse(eligibility.TooComplex, "a sorted result of more than %d MB", lateSortBytes>>20)

var textColumn = []*tree.Type{{OID: pgtype.TextOID}}

// sortLate orders and cuts rows whose last columns are the keys, and drops those columns.
func sortLate(s *source, budget *eligibility.Budget, order *ducksql.LateSort, all wire.Batch) (sorted wire.Batch, err error) {
	var rows [][][]byte
	for row := range all.All() {
		rows = append(rows, slices.Clone(row))
	}
	if rows == nil {
		return sorted, nil
	}
	first := len(rows[0]) - len(order.Keys)
	ranks := make([][]int, len(order.Keys))
	for i, key := range order.Keys {
		if key.Order != "" {
			if ranks[i], err = rankOnSource(s, budget, key, rows, first+i); err != nil {
				return sorted, err
			}
		}
	}
	places := make([]int, len(rows))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) (order int) {
		for i := 0; order == 0 && i < len(ranks); i++ {
			if ranks[i] != nil {
				order = cmp.Compare(ranks[i][a], ranks[i][b])
			} else {
				order = bytes.Compare(rows[a][first+i], rows[b][first+i])
			}
		}
		return order
	})
	places = places[min(max(order.Offset, 0), int64(len(places))):]
	if order.Limit >= 0 {
		places = places[:min(order.Limit, int64(len(places)))]
	}
	for _, place := range places {
		sorted.Append(rows[place][:first]...)
	}
	return sorted, nil
}

// rankOnSource has PostgreSQL order a column's distinct values, and returns each row's rank.
func rankOnSource(s *source, budget *eligibility.Budget, key ducksql.LateKey, rows [][][]byte, column int) ([]int, error) {
	var distinct wire.Batch
	rankOf := map[string]int{}
	for _, row := range rows {
		if _, seen := rankOf[string(row[column])]; !seen && row[column] != nil {
			rankOf[string(row[column])] = 0
			distinct.Append(row[column])
		}
	}
	if distinct.Rows > 1 {
		// The source would have had to sort these too, so only their size counts.
		if err := budget.Spend(0, len(distinct.Data)); err != nil {
			return nil, err
		}
		ranked, err := s.over(key.RankSQL(), nil, textColumn, nil, distinct)
		if err != nil {
			return nil, err
		}
		for row := range ranked.All() {
			if rankOf[string(row[0])], err = strconv.Atoi(string(row[1])); err != nil {
				return nil, err
			}
		}
	}
	null := math.MaxInt
	if key.NullsFirst {
		null = -1
	}
	ranks := make([]int, len(rows))
	for i, row := range rows {
		if ranks[i] = null; row[column] != nil {
			ranks[i] = rankOf[string(row[column])]
		}
	}
	return ranks, nil
}
