package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

var equals = []string{"="}

func (b *binder) candidates(name []string, operator bool, count int, argNames []string) []candidate {
	schema := ""
	if len(name) > 1 {
		schema = name[len(name)-2]
	}
	var found []candidate
	for _, f := range eligibility.Must(b.catalog.Routines(schema, name[len(name)-1], operator)) {
		if c, ok := b.candidateFor(f, count, argNames); ok && f.Kind != "p" {
			found = append(found, c)
		}
	}
	return unshadowed(found)
}

func (b *binder) operator(name []string, args ...*tree.Expr) *tree.Expr {
	candidates, types := b.candidates(name, true, len(args), nil), typesOf(args)
	b.checkDomains(candidates, args)
	// A bare literal beside a typed operand is first taken to have that type.
	if at := slices.IndexFunc(types, func(t *tree.Type) bool { return !t.Is("unknown") }); at >= 0 && len(args) == 2 && types[1-at].Is("unknown") {
		if exact := withParams(candidates, []*tree.Type{types[at], types[at]}); len(exact) > 0 {
			candidates = exact
		}
	}
	return b.apply(name, candidates, args, nil)
}

func (b *binder) function(name []string, args []*tree.Expr, argNames []string) *tree.Expr {
	candidates := b.candidates(name, false, len(args), argNames)
	b.checkDomains(candidates, args)
	if len(args) == 1 && len(withParams(candidates, typesOf(args))) == 0 && slices.Contains(castLike, name[len(name)-1]) {
		if to := eligibility.Must(b.catalog.TypeNamed(name)); args[0].Type == to || args[0].Type.Category == "S" || to.Category == "S" || args[0].Type.Is("unknown") {
			return b.coerce(args[0], to)
		}
		eligibility.Unsupportedf("a cast written as the function %s", name[len(name)-1])
	}
	return b.apply(name, candidates, args, argNames)
}

// castLike are the functions that PostgreSQL may read as casts before it looks for an overload.
var castLike = []string{"text", "name", "varchar", "bpchar", "date", "time", "timestamp", "timestamptz", "interval",
	"int2", "int4", "int8", "float4", "float8", "numeric", "bool", "oid", "money", "inet", "cidr", "xml", "char"}

func (b *binder) apply(name []string, candidates []candidate, args []*tree.Expr, argNames []string) *tree.Expr {
	types, alone := typesOf(args), len(candidates) == 1
	chosen := b.choose(candidates, types)
	// The backend is sent operands of base types, with which it would not find an overload for a domain again.
	if len(chosen) != 1 || chosen[0].overDomain() && !alone {
		eligibility.Unsupportedf("no single overload of %s fits", strings.Join(name, "."))
	}
	f := chosen[0].function
	if !ownFunction(f) {
		checkCallable(f)
		b.checkSetting(f, args)
	}
	b.called(f)
	bound, _ := b.bindings(chosen[0].params, types)
	resolve := func(t *tree.Type) *tree.Type {
		t, _ = b.base(t.OID, -1)
		actual := b.actual(t, bound)
		if actual == nil {
			eligibility.Unsupportedf("this use of the polymorphic %s", f.Name)
		}
		return actual
	}
	coerced := slices.Clone(args)
	for i, param := range chosen[0].params {
		if param.Is("any") || param.Is("record") && args[i].Type.Kind == "c" {
			coerced[i] = b.known(args[i])
		} else {
			coerced[i] = b.coerce(args[i], resolve(param))
		}
	}
	return b.node(tree.Expr{Op: tree.Call, Type: resolve(b.typeOf(f.Result)), Func: f, Args: coerced, Names: argNames})
}

// checkCallable admits the functions that give the same value whenever, and however often, they are called
// within a statement, and read no table.
func checkCallable(f *tree.Function) {
	switch {
	case f.Volatility == "v":
		eligibility.Unsupportedf("%s is VOLATILE", f.Name)
	case !f.Builtin && (f.Volatility != "i" || f.Kind == "w"):
		eligibility.Unsupportedf("%s is not made of IMMUTABLE functions", f.Name)
	case f.Builtin && (strings.HasPrefix(f.Name, "pg_") || strings.HasPrefix(f.Name, "txid_") ||
		strings.Contains(f.Name, "_to_xml") || f.Name == "statement_timestamp"):
		eligibility.Unsupportedf("%s looks into the server", f.Name)
	}
}

func (b *binder) funcCall(call *pg.FuncCall, s *scope) *tree.Expr {
	if call.FuncVariadic {
		eligibility.Unsupportedf("VARIADIC")
	}
	var args []*tree.Expr
	var argNames []string
	for i, node := range call.Args {
		if named := node.GetNamedArgExpr(); named != nil {
			argNames = append(append(argNames, make([]string, i-len(argNames))...), named.Name)
			node = named.Arg
		}
		args = append(args, b.expr(node, s))
	}
	over := &tree.Over{Distinct: call.AggDistinct, Within: call.AggWithinGroup, Filter: b.condition(call.AggFilter, s)}
	over.Order = b.sorts(call.AggOrder, func(n *pg.Node) *tree.Expr { return b.expr(n, s) })
	if over.Within {
		if len(over.Order) != 1 {
			eligibility.Unsupportedf("WITHIN GROUP over several keys")
		}
		args = append(args, over.Order[0].Expr)
	}
	e := b.function(names(call.Funcname), args, argNames)
	if e.Op != tree.Call || e.Func.Kind == "f" {
		return e
	}
	if over.Within {
		over.Order[0].Expr, e.Args = e.Args[len(args)-1], e.Args[:len(args)-1]
	}
	if call.Over != nil {
		over.Window = b.window(call.Over, s)
	}
	aggregate := b.node(tree.Expr{Op: tree.Aggregate, Type: e.Type, Func: e.Func, Args: e.Args, Over: over})
	if over.Window == nil {
		checkLevel(aggregate, s)
	}
	return inheritOrder(aggregate, s)
}

// aggregate calls a built-in aggregate or window function.
func (b *binder) aggregate(name string, over *tree.Over, args ...*tree.Expr) *tree.Expr {
	e := b.function([]string{"pg_catalog", name}, args, nil)
	e.Op, e.Over = tree.Aggregate, over
	return e.Sealed()
}

// checkLevel refuses an aggregate that reads only an outer query's columns, and so belongs to that query.
func checkLevel(aggregate *tree.Expr, s *scope) {
	own := aggregate.Find(func(e *tree.Expr) bool { return e.Op == tree.Ref && s.own[e.Column] })
	reads := aggregate.Find(func(e *tree.Expr) bool { return e.Op == tree.Ref || e.Query != nil && s.parent != nil })
	if reads && !own {
		eligibility.Unsupportedf("an aggregate over an outer query's columns")
	}
}

// inheritOrder lets functions that see the order of their input see that of a sorted subquery.
func inheritOrder(e *tree.Expr, s *scope) *tree.Expr {
	over, ordered := e.Over, strings.HasSuffix(e.Func.Name, "_agg") || !e.Func.Builtin
	switch {
	case s.from.order == nil:
	case over.Window == nil && over.Order == nil && !over.Distinct && ordered:
		over.Order = slices.Clone(s.from.order)
	case over.Window != nil && over.Window.Order == nil:
		if s.grouped || e.Func.Kind == "a" && over.Window.Frame&tree.FrameRows == 0 && !ordered {
			break
		}
		// All the rows are peers, which they would not be under an order.
		ranks := slices.Contains([]string{"rank", "dense_rank", "percent_rank", "cume_dist"}, e.Func.Name)
		seesPeers := ranks || over.Window.Frame&tree.FrameRows == 0 || over.Window.Frame&(tree.FrameExcludeGroup|tree.FrameExcludeTies) != 0
		if seesPeers && !slices.Contains([]string{"row_number", "lag", "lead", "ntile"}, e.Func.Name) {
			eligibility.Unsupportedf("%s over the order of a subquery", e.Func.Name)
		}
		over.Window.Order = slices.Clone(s.from.order)
	}
	return e.Sealed()
}
