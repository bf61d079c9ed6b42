package validate

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/sqltext"
)

// unsettled functions answer by the order in which tied rows arrive, or by the moment of the call.
var unsettled = []string{"row_number", "ntile", "lag", "lead", "first_value", "last_value", "nth_value", "any_value", "statement_timestamp"}

// gatherers keep their input's order, which a summary does not see unless a part of their result is taken.
var gatherers = []string{"array_agg", "string_agg", "json_agg", "jsonb_agg", "json_object_agg", "jsonb_object_agg"}

// picksRows reports whether a block keeps some rows and drops others that may be their equals in order.
func picksRows(s *pg.SelectStmt) bool {
	return s.LimitCount != nil || s.LimitOffset != nil || len(s.DistinctClause) > 0 && s.DistinctClause[0].GetNode() != nil
}

// latitude names a construct by which two right answers can be any distance apart, or is "". The outermost
// block does not count once its ties are broken.
func latitude(top *pg.SelectStmt, tiesBroken bool) (construct string) {
	// bare are the calls that stand alone in the outermost select list.
	var bare []*pg.FuncCall
	for _, target := range top.TargetList {
		bare = append(bare, target.GetResTarget().GetVal().GetFuncCall())
	}
	sqltext.Walk(top, func(part proto.Message) {
		switch n := part.(type) {
		case *pg.SelectStmt:
			if picksRows(n) && (n != top || !tiesBroken) {
				construct = "LIMIT or DISTINCT ON"
			}
		case *pg.WindowDef:
			if n.FrameOptions&tree.FrameRows != 0 {
				construct = "a ROWS frame"
			}
		case *pg.FuncCall:
			name := n.Funcname[len(n.Funcname)-1].GetString_().GetSval()
			if slices.Contains(unsettled, name) || slices.Contains(gatherers, name) && !slices.Contains(bare, n) {
				construct = name
			}
		}
	})
	return construct
}

// breakTies sorts the result further by each of its columns that can be sorted, so that only one order, and
// one choice of rows, is right. complete says that all can be.
func breakTies(sql string, types []uint32) (total string, complete bool, err error) {
	parsed, err := sqltext.Parse(sql)
	if err != nil {
		return "", false, err
	}
	top, complete := parsed.Stmts[0].Stmt.GetSelectStmt(), true
	if len(top.SortClause) == 0 && len(top.DistinctClause) > 0 && top.DistinctClause[0].GetNode() != nil {
		for _, key := range top.DistinctClause {
			top.SortClause = append(top.SortClause, ascending(key))
		}
	}
	for i, oid := range types {
		if complete = complete && sortable(oid); sortable(oid) {
			top.SortClause = append(top.SortClause, ascending(pg.MakeAConstIntNode(int64(i+1), 0)))
		}
	}
	total, err = pg.Deparse(parsed)
	return total, complete, err
}

func ascending(key *pg.Node) *pg.Node {
	return pg.MakeSortByNode(key, pg.SortByDir_SORTBY_DEFAULT, pg.SortByNulls_SORTBY_NULLS_DEFAULT, 0)
}
