package bind

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

func (b *binder) expr(node *pg.Node, s *scope) *tree.Expr {
	switch n := node.Node.(type) {
	case *pg.Node_ColumnRef:
		return b.columnRef(n.ColumnRef, s)
	case *pg.Node_RowExpr:
		var fields []field
		for i, e := range b.rowItems(n.RowExpr, s) {
			if e.Op == tree.Row {
				eligibility.Unsupportedf("a row inside a row")
			}
			fields = append(fields, field{fmt.Sprintf("f%d", i+1), b.known(e)})
		}
		return b.row(fields)
	case *pg.Node_AConst:
		return b.literal(n.AConst)
	case *pg.Node_ParamRef:
		if b.call != nil {
			return b.call.argument(int(n.ParamRef.Number) - 1)
		}
		t, _ := b.base(b.params[n.ParamRef.Number-1], -1)
		return b.node(tree.Expr{Op: tree.Param, Type: t, Number: int(n.ParamRef.Number)})
	case *pg.Node_SqlvalueFunction:
		return b.keyword(n.SqlvalueFunction)
	case *pg.Node_TypeCast:
		return b.typeCast(n.TypeCast, s)
	case *pg.Node_CollateClause:
		return b.collate(n.CollateClause, s)
	case *pg.Node_FuncCall:
		e := b.funcCall(n.FuncCall, s)
		if e.Op == tree.Call && ownFunction(e.Func) && !e.Func.ReturnsSet {
			return b.scalarCall(e)
		}
		return e
	case *pg.Node_AExpr:
		return b.operatorExpr(n.AExpr, s)
	case *pg.Node_BoolExpr:
		return b.logic(logicOps[n.BoolExpr.Boolop], b.coerceAll(b.exprs(n.BoolExpr.Args, s), b.boolean())...)
	case *pg.Node_NullTest:
		return b.fieldwiseTest(b.known(b.expr(n.NullTest.Arg, s)), n.NullTest.Nulltesttype.String())
	case *pg.Node_BooleanTest:
		return b.test(b.condition(n.BooleanTest.Arg, s), n.BooleanTest.Booltesttype.String())
	case *pg.Node_CaseExpr:
		return b.caseExpr(n.CaseExpr, s)
	case *pg.Node_CoalesceExpr:
		args := b.unify(b.exprs(n.CoalesceExpr.Args, s))
		return b.node(tree.Expr{Op: tree.Coalesce, Type: args[0].Type, Args: args})
	case *pg.Node_MinMaxExpr:
		args := b.unify(b.exprs(n.MinMaxExpr.Args, s))
		return b.node(tree.Expr{Op: tree.Extreme, Type: args[0].Type, Args: args, Text: extremeName(n.MinMaxExpr)})
	case *pg.Node_AArrayExpr:
		return b.array(n.AArrayExpr, nil, s)
	case *pg.Node_AIndirection:
		return b.indirection(b.expr(n.AIndirection.Arg, s), n.AIndirection.Indirection, s)
	case *pg.Node_GroupingFunc:
		e := &tree.Expr{Op: tree.Grouping, Type: b.typeOf(pgtype.Int4OID), Args: b.exprs(n.GroupingFunc.Args, s)}
		checkLevel(e, s)
		return e.Sealed()
	case *pg.Node_SubLink:
		return b.subLink(n.SubLink, s)
	}
	eligibility.Unsupportedf("%s", construct(node))
	return nil
}

func (b *binder) exprs(nodes []*pg.Node, s *scope) []*tree.Expr {
	exprs := make([]*tree.Expr, len(nodes))
	for i, n := range nodes {
		exprs[i] = b.expr(n, s)
	}
	return exprs
}

// rowItems binds those of ROW(...), where t.* stands for its fields.
func (b *binder) rowItems(row *pg.RowExpr, s *scope) (items []*tree.Expr) {
	for _, node := range row.Args {
		fields, starred := b.expandStar(node, s)
		if !starred {
			items = append(items, b.expr(node, s))
		}
		for _, f := range fields {
			items = append(items, f.expr)
		}
	}
	return items
}

func (b *binder) boolean() *tree.Type { return b.typeOf(pgtype.BoolOID) }

func (b *binder) condition(node *pg.Node, s *scope) *tree.Expr {
	if node == nil {
		return nil
	}
	return b.coerce(b.expr(node, s), b.boolean())
}

var logicOps = map[pg.BoolExprType]tree.Op{
	pg.BoolExprType_AND_EXPR: tree.And, pg.BoolExprType_OR_EXPR: tree.Or, pg.BoolExprType_NOT_EXPR: tree.Not,
}

func (b *binder) logic(op tree.Op, args ...*tree.Expr) *tree.Expr {
	if len(args) == 1 && op != tree.Not {
		return args[0]
	}
	return b.node(tree.Expr{Op: op, Type: b.boolean(), Args: args})
}

// test takes the parser's name for it, such as IS_NOT_NULL.
func (b *binder) test(arg *tree.Expr, name string) *tree.Expr {
	if arg.Type.Kind == "c" || arg.Op == tree.Row {
		eligibility.Unsupportedf("a composite value compared with NULL")
	}
	return b.fieldwiseTest(arg, name)
}

// fieldwiseTest is SQL's own, for which a composite value is NULL if all its fields are.
func (b *binder) fieldwiseTest(arg *tree.Expr, name string) *tree.Expr {
	words := strings.NewReplacer("IS_", "", "_", " ", "UNKNOWN", "NULL").Replace(name)
	return b.node(tree.Expr{Op: tree.Test, Type: b.boolean(), Args: []*tree.Expr{arg}, Text: words})
}

func (b *binder) typed(oid uint32, text string) *tree.Expr {
	return b.node(tree.Expr{Op: tree.Literal, Type: b.typeOf(oid), Text: text})
}

func (b *binder) integer(n int64) *tree.Expr {
	if n < math.MinInt32 || n > math.MaxInt32 {
		return b.typed(pgtype.Int8OID, fmt.Sprint(n))
	}
	return b.typed(pgtype.Int4OID, fmt.Sprint(n))
}

func (b *binder) null() *tree.Expr {
	return b.node(tree.Expr{Op: tree.Null, Type: b.typeOf(pgtype.UnknownOID)})
}

func (b *binder) literal(c *pg.A_Const) *tree.Expr {
	switch v := c.Val.(type) {
	case *pg.A_Const_Ival:
		return b.integer(int64(v.Ival.Ival))
	case *pg.A_Const_Fval:
		if strings.ContainsAny(v.Fval.Fval, "_xXoObB") {
			eligibility.Unsupportedf("a long number that is not plain decimal")
		}
		if n, err := strconv.ParseInt(v.Fval.Fval, 10, 64); err == nil {
			return b.integer(n)
		}
		return b.typed(pgtype.NumericOID, v.Fval.Fval)
	case *pg.A_Const_Boolval:
		return b.typed(pgtype.BoolOID, fmt.Sprint(v.Boolval.Boolval))
	case *pg.A_Const_Sval:
		return b.typed(pgtype.UnknownOID, v.Sval.Sval)
	case *pg.A_Const_Bsval:
		return b.typed(pgtype.BitOID, v.Bsval.Bsval)
	}
	return b.null()
}

var keywordTypes = map[string]uint32{
	"CURRENT_DATE": pgtype.DateOID, "CURRENT_TIME": pgtype.TimetzOID, "CURRENT_TIMESTAMP": pgtype.TimestamptzOID,
	"LOCALTIME": pgtype.TimeOID, "LOCALTIMESTAMP": pgtype.TimestampOID,
}

func (b *binder) keyword(f *pg.SQLValueFunction) *tree.Expr {
	text := keywordName(f)
	if user := b.currentUser(text); user != nil {
		return user
	}
	oid, ok := keywordTypes[text]
	if !ok {
		oid = pgtype.NameOID
	}
	if strings.HasSuffix(f.Op.String(), "_N") {
		text = fmt.Sprintf("%s(%d)", text, f.Typmod)
	}
	return b.node(tree.Expr{Op: tree.Keyword, Type: b.typeOf(oid), Text: text})
}

func (b *binder) caseExpr(c *pg.CaseExpr, s *scope) *tree.Expr {
	var subject *tree.Expr
	if c.Arg != nil {
		subject = b.known(b.expr(c.Arg, s))
	}
	// ELSE comes first when the type is chosen.
	results := []*tree.Expr{b.null()}
	if c.Defresult != nil {
		results[0] = b.expr(c.Defresult, s)
	}
	var conditions []*tree.Expr
	for _, node := range c.Args {
		when := node.GetCaseWhen()
		if subject != nil {
			conditions = append(conditions, b.operator(equals, subject, b.expr(when.Expr, s)))
		} else {
			conditions = append(conditions, b.condition(when.Expr, s))
		}
		results = append(results, b.expr(when.Result, s))
	}
	results = b.unify(results)
	var args []*tree.Expr
	for i, condition := range conditions {
		args = append(args, condition, results[i+1])
	}
	return b.node(tree.Expr{Op: tree.Case, Type: results[0].Type, Args: append(args, results[0])})
}

// array binds ARRAY[...]. A cast around it gives the elements their type.
func (b *binder) array(a *pg.A_ArrayExpr, to *tree.Type, s *scope) *tree.Expr {
	elements, nested := make([]*tree.Expr, len(a.Elements)), false
	for i, node := range a.Elements {
		if inner := node.GetAArrayExpr(); inner != nil {
			elements[i] = b.array(inner, to, s)
		} else {
			elements[i] = b.expr(node, s)
		}
		nested = nested || elements[i].Type.Element != 0
	}
	if to != nil {
		each := to
		if !nested {
			each = b.element(to)
		}
		return b.node(tree.Expr{Op: tree.Array, Type: to, Args: b.coerceAll(elements, each)})
	}
	elements = b.unify(elements)
	return b.node(tree.Expr{Op: tree.Array, Type: b.arrayOf(elements[0].Type), Args: elements})
}
