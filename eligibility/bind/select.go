package bind

import (
	"math"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

// level is a SELECT on its way to becoming a stack of blocks. Its expressions read the columns of source.
type level struct {
	relation
	// filter is a condition that the next block must apply.
	filter     *tree.Expr
	having     *tree.Expr
	distinctOn []*tree.Expr
}

// subquery binds a query whose fields are columns of a known type.
func (b *binder) subquery(stmt *pg.SelectStmt, outer *scope) relation {
	r := b.query(stmt, outer)
	block, _ := r.source.(*tree.Select)
	for i, f := range r.fields {
		if f.expr.Op != tree.Ref {
			c := b.define(b.known(f.expr))
			block.Out, r.fields[i].expr = append(block.Out, c), c.Ref()
		}
	}
	return r
}

// query binds a query. A bare literal stays one, so that a set operation can give it a type.
func (b *binder) query(stmt *pg.SelectStmt, outer *scope) relation {
	if stmt.IntoClause != nil || len(stmt.LockingClause) > 0 {
		eligibility.Abandon(eligibility.Refuse(eligibility.NotReadOnly, "INTO or a locking clause"))
	}
	s := newScope(outer)
	s.windows, s.grouped = stmt.WindowClause, len(stmt.GroupClause) > 0
	top := &tree.Select{}
	if stmt.WithClause != nil {
		top.With = b.with(stmt.WithClause, s)
	}
	var l level
	switch {
	case stmt.Op != pg.SetOperation_SETOP_NONE:
		s.from = b.setOperation(setKinds[stmt.Op], stmt.All, b.query(stmt.Larg, s), b.query(stmt.Rarg, s))
		l.relation = s.from
	case len(stmt.ValuesLists) > 0:
		s.from = b.values(stmt.ValuesLists, s)
		l.relation = s.from
	default:
		s.from = b.fromList(stmt.FromClause, s)
		l.source, l.fields = s.from.source, b.targets(stmt.TargetList, s)
	}
	b.clauses(stmt, &l, s)
	top.From, top.Where = l.source, l.filter
	r := relation{source: top, cut: l.cut}
	for _, f := range l.fields {
		if !f.expr.Type.Is("unknown") {
			c := b.define(f.expr)
			top.Out, f.expr = append(top.Out, c), c.Ref()
		}
		r.fields = append(r.fields, f)
	}
	for _, key := range l.order {
		key.Expr = b.output(top, key.Expr)
		r.order = append(r.order, key)
	}
	return r
}

// clauses stacks the blocks in the order in which SQL applies its clauses.
func (b *binder) clauses(stmt *pg.SelectStmt, l *level, s *scope) {
	l.filter, l.having = b.onlyIfTrue(b.condition(stmt.WhereClause, s)), b.condition(stmt.HavingClause, s)
	b.sink(l.source, l.filter)
	l.order = b.sorts(stmt.SortClause, func(n *pg.Node) *tree.Expr { return b.targetOrExpr(n, l.fields, s, false) })
	plainDistinct := len(stmt.DistinctClause) == 1 && stmt.DistinctClause[0].GetNode() == nil
	if !plainDistinct {
		for _, n := range stmt.DistinctClause {
			l.distinctOn = append(l.distinctOn, b.targetOrExpr(n, l.fields, s, false))
		}
	}
	grouped := len(stmt.GroupClause) > 0 || l.having != nil || l.has(isAggregate)
	if grouped {
		if slices.ContainsFunc(stmt.GroupClause, func(n *pg.Node) bool {
			return n.GetGroupingSet() == nil && n.GetRowExpr() == nil && b.targetOrExpr(n, l.fields, s, true).Find(returnsSet)
		}) {
			b.expandSets(l)
		}
		b.group(stmt, l, s)
	} else if l.order == nil && !plainDistinct {
		l.order = slices.Clone(s.from.order)
	}
	b.windows(l)
	// Unless the set is a key, PostgreSQL expands it after DISTINCT ON or before, as its plan has it.
	// The order of the set's rows, which is added below, would tell ties apart.
	keyed := slices.ContainsFunc(l.distinctOn, func(e *tree.Expr) bool { return e.Find(returnsSet) })
	if (l.distinctOn != nil && !keyed || stmt.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES) && l.has(returnsSet) {
		eligibility.Unsupportedf("a set-returning function with DISTINCT ON or WITH TIES")
	}
	if alone, order := l.source == nil, b.expandSets(l); !plainDistinct && (alone || l.order != nil) {
		l.order = append(l.order, order...)
	}
	if plainDistinct {
		l.source, l.filter = b.passing(l), nil
		b.distinct(&l.relation)
	}
	if l.distinctOn != nil {
		b.keepFirst(l, "row_number", l.distinctOn, b.integer(1))
	}
	b.limit(stmt, l, s)
}

// passing returns a block that applies the pending filter and keeps every column.
func (*binder) passing(l *level) *tree.Select {
	return &tree.Select{From: l.source, Where: l.filter, Pass: true}
}

func (l *level) places() []**tree.Expr {
	var slots []**tree.Expr
	for i := range l.fields {
		slots = append(slots, &l.fields[i].expr)
	}
	for i := range l.order {
		slots = append(slots, &l.order[i].Expr)
	}
	for i := range l.distinctOn {
		slots = append(slots, &l.distinctOn[i])
	}
	if l.having != nil {
		slots = append(slots, &l.having)
	}
	return slots
}

func (l *level) has(match func(*tree.Expr) bool) bool {
	return slices.ContainsFunc(l.places(), func(slot **tree.Expr) bool { return (*slot).Find(match) })
}

func (l *level) replace(swap func(*tree.Expr) *tree.Expr) {
	for _, slot := range l.places() {
		*slot = (*slot).Replace(swap)
	}
}

func (b *binder) targets(list []*pg.Node, s *scope) []field {
	var fields []field
	for _, node := range list {
		target := node.GetResTarget()
		if all, starred := b.expandStar(target.Val, s); starred {
			fields = append(fields, all...)
			continue
		}
		f := field{target.Name, b.expr(target.Val, s)}
		if f.name == "" {
			f.name, _ = b.columnName(target.Val)
		}
		fields = append(fields, f)
	}
	return fields
}

// expandStar binds *, t.* or (value).*, and is false for anything else.
func (b *binder) expandStar(node *pg.Node, s *scope) (fields []field, starred bool) {
	switch path := node.GetColumnRef().GetFields(); {
	case endsInStar(node):
		return b.allFields(node.GetAIndirection(), s), true
	case len(path) == 0 || path[len(path)-1].GetAStar() == nil:
		return nil, false
	case len(path) == 1:
		return s.from.fields, true
	default:
		it := s.qualified(names(path[:len(path)-1]))
		if it.name == "" {
			eligibility.Unsupportedf("a parameter's fields as *")
		}
		return it.fields, true
	}
}

// targetOrExpr reads an item of ORDER BY or GROUP BY. Only GROUP BY prefers an input column to an alias.
func (b *binder) targetOrExpr(n *pg.Node, targets []field, s *scope, inputFirst bool) *tree.Expr {
	at := -1
	if path := n.GetColumnRef().GetFields(); len(path) == 1 {
		name := path[0].GetString_().GetSval()
		if !inputFirst || findField(s.from.fields, name) == nil {
			at = slices.IndexFunc(targets, func(f field) bool { return f.name == name })
		}
	} else if position := n.GetAConst().GetIval(); position != nil {
		at = int(position.Ival) - 1
	}
	if at < 0 {
		return b.known(b.expr(n, s))
	}
	targets[at].expr = b.known(targets[at].expr)
	return targets[at].expr
}

func (b *binder) sorts(list []*pg.Node, bind func(*pg.Node) *tree.Expr) []tree.Sort {
	var order []tree.Sort
	for _, node := range list {
		by := node.GetSortBy()
		key, desc := b.known(bind(by.Node)), by.SortbyDir == pg.SortByDir_SORTBY_DESC
		if by.SortbyDir == pg.SortByDir_SORTBY_USING {
			using := b.operator(names(by.UseOp), key, key)
			if desc = using.Func.Name == ">"; !using.Func.Builtin || !desc && using.Func.Name != "<" {
				eligibility.Unsupportedf("ORDER BY ... USING %s", using.Func.Name)
			}
		}
		first := by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST || desc && by.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_LAST
		order = append(order, tree.Sort{Expr: key, Desc: desc, NullsFirst: first})
	}
	return order
}

// limit sorts and cuts before the targets are computed, so that they are computed for few rows.
func (b *binder) limit(stmt *pg.SelectStmt, l *level, s *scope) {
	count := func(n *pg.Node) *tree.Expr {
		if n == nil {
			return nil
		}
		e := b.coerce(b.expr(n, s), b.typeOf(pgtype.Int8OID))
		if !e.Constant {
			eligibility.Unsupportedf("a LIMIT or OFFSET that is not constant")
		}
		return e
	}
	limit, offset := count(stmt.LimitCount), count(stmt.LimitOffset)
	if stmt.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES {
		limit = b.withTies(stmt, l, limit, offset)
	}
	if limit == nil && offset == nil {
		return
	}
	b.stopsEarly = b.stopsEarly || limit != nil && stmt.SortClause == nil
	block := b.passing(l)
	block.Limit, block.Offset, block.Order = limit, offset, slices.Clone(l.order)
	l.source, l.filter = block, nil
	if !l.has(func(e *tree.Expr) bool { return e.Query != nil }) {
		l.cut = block
	}
}

// withTies keeps the rows that rank within the offset and the limit. It returns the plain limit that must still apply,
// or nil: one of zero gives no row, and a negative one is an error.
func (b *binder) withTies(stmt *pg.SelectStmt, l *level, limit, offset *tree.Expr) (rest *tree.Expr) {
	// A NULL limit is none, and so is a NULL offset.
	or := func(e *tree.Expr, fallback int64) *tree.Expr {
		return b.node(tree.Expr{Op: tree.Coalesce, Type: e.Type, Args: []*tree.Expr{e, b.coerce(b.integer(fallback), e.Type)}})
	}
	last := limit
	if offset != nil {
		last = b.operator([]string{"pg_catalog", "+"}, limit, or(offset, 0))
	}
	if stmt.LimitCount.GetAConst().GetIval().GetIval() <= 0 {
		empty := b.operator([]string{"pg_catalog", "<="}, limit, b.integer(0))
		rest = b.node(tree.Expr{Op: tree.Case, Type: limit.Type, Args: []*tree.Expr{empty, limit, b.coerce(b.null(), limit.Type)}})
		last = or(last, math.MaxInt64)
	}
	b.keepFirst(l, "rank", nil, last)
	return rest
}

func returnsSet(e *tree.Expr) bool { return e.Op == tree.Call && e.Func.ReturnsSet }

// expandSets turns a set-returning function among the targets into a lateral join, and returns the order of its rows.
func (b *binder) expandSets(l *level) []tree.Sort {
	if !l.has(returnsSet) {
		return nil
	}
	var call *tree.Expr
	var rows relation
	l.replace(func(e *tree.Expr) *tree.Expr {
		if !returnsSet(e) {
			return nil
		}
		if call == nil {
			call, rows = e, b.tableCall(e, "")
		}
		if !call.Equal(e) || len(rows.fields) > 1 || e.Type.Kind == "c" {
			eligibility.Unsupportedf("several set-returning functions in one select list")
		}
		return rows.fields[0].expr
	})
	l.source, l.filter = &tree.Join{Kind: "INNER", Left: b.passing(l), Right: rows.source, Lateral: true}, nil
	return rows.order
}
