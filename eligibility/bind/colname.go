package bind

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// columnName is the name that PostgreSQL gives a target without an alias. A strong name survives a cast.
// The target must have been bound.
func (b *binder) columnName(node *pg.Node) (name string, strong bool) {
	last := func(path []*pg.Node) string {
		for i := len(path) - 1; i >= 0; i-- {
			if s := path[i].GetString_(); s != nil {
				return s.Sval
			}
		}
		return ""
	}
	weak := func(inner *pg.Node, fallback string) (string, bool) {
		if name, strong := b.columnName(inner); strong {
			return name, true
		}
		return fallback, false
	}
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		return last(n.ColumnRef.Fields), true
	case *pg.Node_AIndirection:
		if name := last(n.AIndirection.Indirection); name != "" {
			return name, true
		}
		return b.columnName(n.AIndirection.Arg)
	case *pg.Node_FuncCall:
		return last(n.FuncCall.Funcname), true
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", true
		}
	case *pg.Node_TypeCast:
		return weak(n.TypeCast.Arg, last(n.TypeCast.TypeName.Names))
	case *pg.Node_CollateClause:
		return b.columnName(n.CollateClause.Arg)
	case *pg.Node_CaseExpr:
		return weak(n.CaseExpr.Defresult, "case")
	case *pg.Node_GroupingFunc:
		return "grouping", true
	case *pg.Node_AArrayExpr:
		return "array", true
	case *pg.Node_RowExpr:
		return "row", true
	case *pg.Node_CoalesceExpr:
		return "coalesce", true
	case *pg.Node_MinMaxExpr:
		return strings.ToLower(extremeName(n.MinMaxExpr)), true
	case *pg.Node_SqlvalueFunction:
		return strings.ToLower(keywordName(n.SqlvalueFunction)), true
	case *pg.Node_SubLink:
		switch n.SubLink.SubLinkType {
		case pg.SubLinkType_EXISTS_SUBLINK:
			return "exists", true
		case pg.SubLinkType_ARRAY_SUBLINK:
			return "array", true
		case pg.SubLinkType_EXPR_SUBLINK:
			return b.scalarNames[n.SubLink], true
		default:
		}
	}
	return "?column?", false
}

func extremeName(e *pg.MinMaxExpr) string { return strings.TrimPrefix(e.Op.String(), "IS_") }

func keywordName(f *pg.SQLValueFunction) string {
	return strings.TrimSuffix(strings.TrimPrefix(f.Op.String(), "SVFOP_"), "_N")
}

// construct names a kind of node for a refusal.
func construct(node *pg.Node) string {
	message := node.ProtoReflect()
	return message.WhichOneof(message.Descriptor().Oneofs().Get(0)).JSONName()
}
