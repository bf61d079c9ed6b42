package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/sqltext"
)

// inlining is a call whose function's body is being bound.
type inlining struct {
	statement
	function *tree.Function
	args     []*tree.Expr
	read     []bool
}

// inline has work bind a function's statement, and reports whether that reads rows which the session's role may not.
// fixed says that the backend could evaluate the call once instead.
func (b *binder) inline(f *tree.Function, body *tree.Body, args []*tree.Expr, fixed bool, work func(statement) tree.Source) (hides bool) {
	s := statementOf(f, body)
	// A policy's helper often reads a table that is not in the copy.
	if fixed && b.inPolicy && len(f.Outputs) <= 1 && s.namesTable() {
		eligibility.Unsupportedf("it reads a table")
	}
	if len(args) != len(f.Params) || slices.ContainsFunc(args, func(e *tree.Expr) bool { return e.Find(returnsSet) || e.Type.IsPseudo() }) {
		eligibility.Unsupportedf("an argument is a set, a record or of no one type")
	}
	defer b.enterFunction(f, body)()
	call, hidden := &inlining{s, f, args, make([]bool, len(args))}, b.hidden
	b.call = call
	source := work(s)
	for i, arg := range args {
		// Its errors, its aggregates and the privileges that it needs would be lost.
		if !call.read[i] && !body.Strict && arg.Op != tree.Literal && arg.Op != tree.Null && arg.Op != tree.Param {
			eligibility.Unsupportedf("it ignores an argument")
		}
	}
	if hides = b.hidden > hidden && body.Definer != nil; hides && slices.ContainsFunc(args, func(e *tree.Expr) bool { return !plain(e) }) {
		eligibility.Unsupportedf("an argument would be computed among rows that this role may not read")
	}
	b.checkBody(source)
	return hides
}

func (s statement) namesTable() (found bool) {
	sqltext.Walk(s.SelectStmt, func(part proto.Message) {
		_, table := part.(*pg.RangeVar)
		found = found || table
	})
	return found
}

// checkBody has PostgreSQL analyze a body that it keeps as text. That may have a mistake, and the binder looks for none.
func (b *binder) checkBody(source tree.Source) {
	call, path := b.call, ""
	if call.text == "" {
		return
	}
	var used []string
	if own, ok := b.catalog.(*pathCatalog); ok {
		if used = own.used; used != nil && len(eligibility.Must(b.session.Schemas(used, b.user()))) < len(used) {
			eligibility.Unsupportedf("it names a schema that its role may not use")
		}
		for _, schema := range own.schemas {
			path += "," + pgx.Identifier{schema}.Sanitize()
		}
		if !slices.ContainsFunc(own.schemas, func(schema string) bool { return strings.HasPrefix(schema, "pg_temp_") }) {
			path += ",pg_temp"
		}
	}
	// The session may be unable to name a definer's tables. SQL was analyzed when the function was made, and what can
	// have gone wrong since is a name that became ambiguous, which parameter finds, or a key that is gone.
	if !eligibility.Must(b.session.Analyze(call.standAlone(), strings.TrimPrefix(path, ","), used)) &&
		(call.procedural || tree.FindIn(source, func(e *tree.Expr) bool { return e.Op == tree.Pick })) {
		eligibility.Unsupportedf("it names a schema that this role may not use")
	}
}

// standAlone is the statement with its parameters as an outer query's columns, which names resolve to alike.
func (call *inlining) standAlone() string {
	var columns []string
	for i, arg := range call.args {
		columns = append(columns, fmt.Sprintf(`NULL::%s AS "$%d"`, arg.Type.SQL, i+1))
		if names := call.function.ParamNames; i < len(names) && names[i] != "" {
			columns = append(columns, "NULL::"+arg.Type.SQL+" AS "+pgx.Identifier{names[i]}.Sanitize())
		}
	}
	var text strings.Builder
	var end int32
	for _, t := range tokensOf(call.text) {
		if t.Token == pg.Token_PARAM {
			text.WriteString(call.text[end:t.Start] + ` "` + t.word + `" `)
			end = t.End
		}
	}
	return fmt.Sprintf("SELECT EXISTS (%s%s\n) FROM (SELECT %s) AS %s",
		text.String(), call.text[end:], strings.Join(columns, ", "), pgx.Identifier{call.function.Name}.Sanitize())
}

func (call *inlining) argument(i int) *tree.Expr {
	if i < 0 || i >= len(call.args) {
		eligibility.Unsupportedf("there is no parameter $%d", i+1)
	}
	call.read[i] = true
	return call.args[i]
}

// parameter returns the argument that a name in a function's body stands for, or nil for a column.
func (call *inlining) parameter(path []string, s *scope) *tree.Expr {
	f, name := call.function, path[len(path)-1]
	columns := s.count(path)
	if columns > 1 {
		eligibility.Unsupportedf("the name %s is ambiguous", name)
	}
	if name == "" || len(path) > 2 || len(path) == 2 && path[0] != f.Name {
		return nil
	}
	at := slices.Index(f.ParamNames, name)
	variable := at >= 0 || call.procedural && (name == "found" || slices.ContainsFunc(f.Outputs, func(o tree.Output) bool { return o.Name == name }))
	switch {
	case columns > 0 && variable && (call.procedural && !call.columnsWin || call.text == "" && len(path) == 2):
		eligibility.Unsupportedf("the name %s is both a column's and a parameter's", name)
	case columns == 0 && at >= 0:
		return call.argument(at)
	}
	return nil
}

// count says how many columns or whole rows a name could mean, at the first level that has any.
func (s *scope) count(path []string) (n int) {
	name := path[len(path)-1]
	among := func(fields []field) {
		for _, f := range fields {
			if f.name == name {
				n++
			}
		}
	}
	if len(path) > 1 {
		among(s.qualified(path[:len(path)-1]).fields)
		return n
	}
	for level := s; level != nil && n == 0; level = level.parent {
		among(level.from.fields)
	}
	if n == 0 && s.qualified(path).name != "" {
		return 1
	}
	return n
}

func (b *binder) inlineScalar(call *tree.Expr, body *tree.Body, args []*tree.Expr, fixed bool) (e *tree.Expr) {
	if call.Type.IsPseudo() || call.Type.Kind == "c" {
		eligibility.Unsupportedf("it returns %s", call.Type.SQL)
	}
	result := b.resultColumns(call, "")[0]
	hides := b.inline(call.Func, body, args, fixed, func(s statement) tree.Source {
		if target := s.expression(); target != nil {
			if e = b.expr(target, newScope(newScope(nil))); !s.procedural {
				e = b.known(e)
			}
			if e.Find(func(part *tree.Expr) bool { return returnsSet(part) || isReduction(part) && !within(args, part) }) {
				eligibility.Unsupportedf("it has an aggregate or a set without a FROM")
			}
		} else {
			r := b.firstRow(b.subquery(s.SelectStmt, newScope(nil)))
			if len(r.fields) != 1 {
				eligibility.Unsupportedf("its columns are not those of its result")
			}
			e = b.scalar(&tree.Select{From: r.source}, r.fields[0].expr)
		}
		e = b.assign(e, result)
		return &tree.Select{Where: e}
	})
	if e.Find(hasSubquery) && slices.ContainsFunc(args, func(arg *tree.Expr) bool { return arg.Find(isReduction) }) {
		eligibility.Unsupportedf("it has a subquery, and an argument is an aggregate")
	}
	if hides {
		r := b.through(&tree.Select{Sealed: true}, relation{fields: []field{{expr: e}}})
		e = b.scalar(&tree.Select{From: r.source}, r.fields[0].expr)
	}
	if present := b.present(body, args); present != nil {
		e = b.node(tree.Expr{Op: tree.Case, Type: e.Type, Args: []*tree.Expr{present, e, b.coerce(b.null(), e.Type)}})
	}
	return b.node(tree.Expr{Op: tree.Cast, Type: e.Type, Args: []*tree.Expr{e}, Text: call.Func.Name, Collation: call.Collation, Explicit: call.Explicit})
}

func within(exprs []*tree.Expr, part *tree.Expr) bool {
	return slices.ContainsFunc(exprs, func(e *tree.Expr) bool { return e.Find(func(e *tree.Expr) bool { return e == part }) })
}

// isInlined reports the top of a function's body.
func isInlined(e *tree.Expr) bool { return e.Op == tree.Cast && e.Text != "" }

// present is the condition under which a STRICT function is called, or nil if it always is.
func (b *binder) present(body *tree.Body, args []*tree.Expr) *tree.Expr {
	if !body.Strict || len(args) == 0 {
		return nil
	}
	tests := make([]*tree.Expr, len(args))
	for i, arg := range args {
		tests[i] = b.test(arg, "NOT_NULL")
	}
	return b.logic(tree.And, tests...)
}

// firstRow keeps the row that a function returns if it returns no set.
func (b *binder) firstRow(r relation) relation {
	if top, _ := r.source.(*tree.Select); top != nil {
		if under, _ := top.From.(*tree.Select); under != nil && under.Group != nil && under.Group.Keys == nil && under.Group.Sets == nil {
			return r
		}
	}
	b.stopsEarly = b.stopsEarly || r.order == nil
	r.source, r.order = &tree.Select{From: r.source, Pass: true, Order: r.order, Limit: b.typed(tree.Int8Type.OID, "1")}, nil
	return r
}

func (b *binder) inlineTable(call *tree.Expr, body *tree.Body, args []*tree.Expr, columns []tree.Attribute, fixed bool) (r relation) {
	f := call.Func
	if slices.ContainsFunc(args, func(arg *tree.Expr) bool { return arg.Find(isReduction) }) {
		eligibility.Unsupportedf("an argument is an aggregate")
	}
	hides := b.inline(f, body, args, fixed && len(columns) == 1, func(s statement) tree.Source {
		if r = b.subquery(s.SelectStmt, newScope(nil)); !f.ReturnsSet {
			r = b.firstRow(r)
		}
		if len(r.fields) != len(columns) {
			eligibility.Unsupportedf("its columns are not those of its result")
		}
		for i, column := range columns {
			if s.procedural && f.ReturnsSet {
				b.checkReturned(r.fields[i].expr, column)
			}
			if column.Name == "" {
				column.Name = fmt.Sprint("column", i+1)
			}
			r.fields[i] = field{column.Name, b.assign(r.fields[i].expr, column)}
		}
		r = b.through(&tree.Select{Where: b.present(body, args)}, r)
		return r.source
	})
	if hides {
		r = b.seal(r, true)
	}
	if !f.ReturnsSet {
		// Without a row it returns NULLs.
		r.source, r.order = &tree.Join{Kind: "LEFT", Left: &tree.Select{}, Right: r.source}, nil
	}
	for i, column := range columns {
		b.declared[r.fields[i].expr.Column] = column
	}
	return r
}

// checkReturned refuses a column of RETURN QUERY unless it is sure to have the declared type, for PL/pgSQL converts none.
func (b *binder) checkReturned(e *tree.Expr, column tree.Attribute) {
	if from := b.attribute(e); from.Type == column.Type && (column.Mod < 0 || from.Mod == column.Mod) {
		return
	}
	if e.Type.OID != column.Type || column.Mod >= 0 || b.mayBeDomain(e, func(*tree.Type) bool { return true }) {
		eligibility.Unsupportedf("column %s may not be of its declared type", column.Name)
	}
}
