package validate

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/sqltext"
)

// unsettled functions answer by the order in which tied rows arrive, or by the moment of the call.
var unsettled = []string{"row_number", "ntile", "lag", "lead", "first_value", "last_value", "nth_value", "any_value", "statement_timestamp"}

// gatherers keep their input's order.
var gatherers = []string{"array_agg", "string_agg", "json_agg", "jsonb_agg", "json_object_agg", "jsonb_object_agg"}

// adders round floats by the order of their input, which shows in whatever is made of their result.
var adders = []string{"sum", "avg", "stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp", "corr", "covar_pop", "covar_samp"}

const summation = "a sum of floats"

func nameOf(call *pg.FuncCall) string {
	if call == nil {
		return ""
	}
	return call.Funcname[len(call.Funcname)-1].GetString_().GetSval()
}

// unorderedCalls has, for each column of the result, the gatherer without an order that stands alone there, or nil. It
// ends at the first *, after which the places are not known.
func unorderedCalls(top *pg.SelectStmt) (calls []*pg.FuncCall) {
	for _, target := range top.TargetList {
		value := target.GetResTarget().GetVal()
		if slices.ContainsFunc(slices.Concat(value.GetColumnRef().GetFields(), value.GetAIndirection().GetIndirection()),
			func(n *pg.Node) bool { return n.GetAStar() != nil }) {
			break
		}
		call := value.GetFuncCall()
		if !slices.Contains(gatherers, nameOf(call)) || call.AggOrder != nil || call.AggDistinct || call.Over != nil || nameOf(call) == "jsonb_object_agg" {
			call = nil
		}
		calls = append(calls, call)
	}
	return calls
}

// strictnessOf allows a column no more than the query's text and its type show that PostgreSQL leaves open.
func strictnessOf(top *pg.SelectStmt, types []uint32) []strictness {
	strict, calls := make([]strictness, len(types)), unorderedCalls(top)
	for i, oid := range types {
		if isFloat(oid) {
			strict[i] = approximate
		} else if i < len(calls) && calls[i] != nil {
			strict[i] = unordered
		}
	}
	return strict
}

func distinctOn(s *pg.SelectStmt) bool {
	return len(s.DistinctClause) > 0 && s.DistinctClause[0].GetNode() != nil
}

// picksRows reports whether a block keeps some rows and drops others that may be their equals in order.
func picksRows(s *pg.SelectStmt) bool {
	return s.LimitCount != nil || s.LimitOffset != nil || distinctOn(s)
}

// sortFurther adds a last key to a block's ORDER BY.
func sortFurther(s *pg.SelectStmt, key *pg.Node) {
	if len(s.SortClause) == 0 && distinctOn(s) {
		for _, leading := range s.DistinctClause {
			s.SortClause = append(s.SortClause, ascending(leading))
		}
	}
	s.SortClause = append(s.SortClause, ascending(key))
}

// shuffleTies names a construct by which two right answers can be any distance apart, if the query has one, and
// rewrites the query to give one of its right answers at random. The outermost block is left alone once its ties
// are broken.
func shuffleTies(sql string, tiesBroken bool) (shuffled, construct string, err error) {
	parsed, err := sqltext.Parse(sql)
	if err != nil {
		return "", "", err
	}
	top := parsed.Stmts[0].Stmt.GetSelectStmt()
	random := pg.MakeFuncCallNode([]*pg.Node{pg.MakeStrNode("pg_catalog"), pg.MakeStrNode("random")}, nil, 0)
	bare := unorderedCalls(top)
	var windows, ordering []*pg.WindowDef
	sqltext.Walk(top, func(part proto.Message) {
		switch n := part.(type) {
		case *pg.SelectStmt:
			if picksRows(n) && (n != top || !tiesBroken) {
				construct = "LIMIT or DISTINCT ON"
				sortFurther(n, random)
			}
		case *pg.WindowDef:
			if windows = append(windows, n); n.FrameOptions&tree.FrameRows != 0 {
				construct, ordering = "a ROWS frame", append(ordering, n)
			}
		case *pg.FuncCall:
			name := nameOf(n)
			if slices.Contains(adders, name) && n.Over == nil && !n.AggDistinct {
				construct, n.AggOrder = cmp.Or(construct, summation), append(n.AggOrder, ascending(random))
			}
			if !slices.Contains(unsettled, name) && (!slices.Contains(gatherers, name) || slices.Contains(bare, n) || n.AggDistinct) {
				return
			}
			if construct = name; n.Over != nil {
				ordering = append(ordering, n.Over)
			} else if n.Args != nil {
				n.AggOrder = append(n.AggOrder, ascending(random))
			}
		}
	})
	for _, w := range windows {
		if slices.ContainsFunc(ordering, func(o *pg.WindowDef) bool { return o == w || o.Name != "" && o.Name == w.Name }) {
			w.OrderClause = append(w.OrderClause, ascending(random))
		}
	}
	shuffled, err = pg.Deparse(parsed)
	return shuffled, construct, err
}

// breakTies sorts the result further by each of its columns that can be sorted, so that only one order, and
// one choice of rows, is right. complete says that all can be.
func breakTies(sql string, types []uint32, strict []strictness) (total string, complete bool, err error) {
	parsed, err := sqltext.Parse(sql)
	if err != nil {
		return "", false, err
	}
	top, complete := parsed.Stmts[0].Stmt.GetSelectStmt(), true
	for i, oid := range types {
		if !sortable(oid) || strict[i] == unordered {
			complete = false
			continue
		}
		sortFurther(top, pg.MakeAConstIntNode(int64(i+1), 0))
	}
	total, err = pg.Deparse(parsed)
	return total, complete, err
}

func ascending(key *pg.Node) *pg.Node {
	return pg.MakeSortByNode(key, pg.SortByDir_SORTBY_DEFAULT, pg.SortByNulls_SORTBY_NULLS_DEFAULT, 0)
}
