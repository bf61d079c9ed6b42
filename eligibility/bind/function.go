package bind

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

// A user's function is bound in one of three ways. Its body is inlined if that keeps its meaning. Otherwise the
// client's backend calls it: as often as needed if its value depends on no table, or else once, with constants.

// ownFunction reports a plain function that a user has made.
func ownFunction(f *tree.Function) bool { return !f.Builtin && !f.Operator && f.Kind == "f" }

// maxBodies bounds how often one query has a function's body read.
const maxBodies = 2000

// scalarCall binds a call of a user's function that returns one value.
func (b *binder) scalarCall(call *tree.Expr) *tree.Expr {
	f, body := call.Func, eligibility.Must(b.catalog.Body(call.Func.OID))
	args := b.arguments(call, body)
	fixed := call.Constant && f.Volatility != "v" && b.mayCall(f, body)
	if fixed && f.Volatility == "i" {
		return call
	}
	var inlined *tree.Expr
	refusal := b.attempt(func() { inlined = b.inlineScalar(call, body, args, fixed) })
	if refusal == nil {
		return inlined
	}
	b.checkOpaque(call, body, refusal)
	return call
}

// tableCall binds the rows of a function. name is for a column that has none.
func (b *binder) tableCall(call *tree.Expr, name string) (r relation) {
	if f := call.Func; ownFunction(f) {
		body := eligibility.Must(b.catalog.Body(f.OID))
		args := b.arguments(call, body)
		fixed := !slices.ContainsFunc(call.Args, varies) && f.Volatility != "v" && b.mayCall(f, body)
		refusal := b.attempt(func() { r = b.inlineTable(call, body, args, b.resultColumns(call, name), fixed) })
		if refusal == nil {
			return r
		}
		if b.checkOpaque(call, body, refusal); b.lookups[f] {
			call, name = b.gathered(call), b.resultColumns(call, name)[0].Name
		}
	}
	scan, fields := b.functionScan(call, name)
	return relation{source: scan, fields: fields, order: []tree.Sort{{Expr: scan.Ordinality.Ref()}}}
}

func varies(e *tree.Expr) bool { return !e.Constant }

// gathered has a function's one column evaluated once, as an array.
func (b *binder) gathered(call *tree.Expr) *tree.Expr {
	if call.Type.IsPseudo() || call.Type.Kind == "c" || call.Type.Element != 0 {
		eligibility.Unsupportedf("%s returns rows that only it can compute", call.Func.Name)
	}
	array := &tree.Expr{Op: tree.Once, Type: b.arrayOf(call.Type), Collation: call.Collation, Value: call, Constant: true, Size: 1}
	return b.function([]string{"pg_catalog", "unnest"}, []*tree.Expr{array}, nil)
}

// checkOpaque refuses a call that was not inlined, for the given reason, unless the backend can make it.
func (b *binder) checkOpaque(call *tree.Expr, body *tree.Body, why *eligibility.Refusal) {
	f := call.Func
	switch {
	case !b.mayCall(f, body):
	case f.Volatility == "i" || b.selfContained(f, body):
		return
	case f.Volatility == "s" && !slices.ContainsFunc(call.Args, varies):
		b.lookups[f] = true
		return
	}
	reason := why.Reason
	if reason == eligibility.NoTable || reason == eligibility.NotReadOnly {
		reason = eligibility.Unsupported
	}
	eligibility.Abandon(eligibility.Refuse(reason, "function %s: %s", f.Name, why.Detail))
}

// mayCall reports whether a function does the same when the session calls it as it would here.
func (b *binder) mayCall(f *tree.Function, body *tree.Body) bool {
	compiled := f.Volatility == "i" && (body.Language == "c" || body.Language == "internal")
	ownPath := slices.ContainsFunc(body.Settings, func(s string) bool { return strings.HasPrefix(s, "search_path=") })
	return body.Callable && (compiled || (b.definer == nil || body.Definer != nil) && (b.path == nil || ownPath) && !b.unsecured)
}

// arguments lines a call's arguments up with the parameters: by name, from defaults, and as one array if variadic.
func (b *binder) arguments(call *tree.Expr, body *tree.Body) []*tree.Expr {
	f, given := call.Func, call.Args
	args := make([]*tree.Expr, len(f.Params))
	if last := len(args) - 1; f.Variadic != 0 && len(given) > last {
		if given[last].Type.Element != 0 || b.typeOf(f.Variadic).Is("any") {
			return nil
		}
		given, args[last] = given[:last], b.node(tree.Expr{Op: tree.Array, Type: b.arrayOf(given[last].Type), Args: given[last:]})
	}
	for i, arg := range given {
		if i < len(call.Names) && call.Names[i] != "" {
			i = slices.Index(f.ParamNames, call.Names[i])
		}
		args[i] = arg
	}
	defer b.enter()()
	for i, oid := range f.Params {
		t, _ := b.base(oid, -1)
		if args[i] == nil {
			if t.IsPseudo() {
				eligibility.Unsupportedf("the default of a polymorphic parameter of %s", f.Name)
			}
			args[i] = b.coerce(b.expr(printedExpr(body.Defaults[i-len(args)+len(body.Defaults)]), newScope(nil)), t)
		}
		args[i] = b.collated(b.intoDomain(args[i], b.typeOf(oid)), call.Input)
	}
	return args
}

// resultColumns describes what a function returns.
func (b *binder) resultColumns(call *tree.Expr, name string) (columns []tree.Attribute) {
	f := call.Func
	switch {
	case call.Type.Kind == "c":
		for _, a := range eligibility.Must(b.catalog.Fields(call.Type.OID)) {
			columns = append(columns, *a)
		}
	case len(f.Outputs) > 1:
		for _, o := range f.Outputs {
			columns = append(columns, tree.Attribute{Name: o.Name, Type: o.Type, Mod: -1, Collation: b.typeOf(o.Type).Collation})
		}
	default:
		only := tree.Attribute{Name: name, Type: f.Result, Mod: -1}
		if len(f.Outputs) == 1 && f.Outputs[0].Name != "" {
			only.Name = f.Outputs[0].Name
		}
		if b.typeOf(f.Result).IsPseudo() {
			only.Type = call.Type.OID
		}
		if call.Collation != nil {
			only.Collation = call.Collation.OID
		}
		columns = append(columns, only)
	}
	return columns
}

// enterFunction takes on a function's role and settings. Defer what it returns.
func (b *binder) enterFunction(f *tree.Function, body *tree.Body) (leave func()) {
	if slices.ContainsFunc(b.callers, func(caller *tree.Function) bool { return caller.OID == f.OID }) {
		eligibility.Unsupportedf("it calls itself")
	}
	if b.bodies++; b.bodies > maxBodies {
		eligibility.Abandon(eligibility.Refuse(eligibility.TooComplex, "more than %d calls of functions", maxBodies))
	}
	path, unsecured := b.path, b.unsecured
	if body.Definer != nil && path == nil {
		path = splitPath(body.SessionPath)
	}
	for _, setting := range body.Settings {
		switch name, value, _ := strings.Cut(setting, "="); {
		case name == "search_path":
			path = splitPath(value)
		case name == "row_security":
			unsecured = value != "on" && value != "true"
		case !onlyTunes(name):
			eligibility.Unsupportedf("it sets %s", name)
		}
	}
	definer := b.definer
	if body.Definer != nil {
		definer = body.Definer
	}
	var schemas []string
	if path != nil && !body.Parsed {
		schemas = eligibility.Must(b.session.Schemas(path, context{definer: definer}.user()))
	}
	leave = b.enter()
	b.callers = append(slices.Clip(b.callers), f)
	b.definer, b.path, b.unsecured, b.configured = definer, path, unsecured, b.configured || body.Settings != nil
	if b.reader = b.user(); schemas != nil {
		b.catalog = &pathCatalog{Catalog: b.session, schemas: schemas}
	}
	return leave
}

// onlyTunes reports a setting that cannot change what a query returns.
func onlyTunes(name string) bool {
	has := func(test func(string, string) bool, parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return test(name, part) })
	}
	return !strings.Contains(name, ".") && (has(strings.HasPrefix, "enable_", "jit", "geqo", "max_parallel_", "min_parallel_", "effective_") ||
		has(strings.HasSuffix, "_cost", "_mem", "_timeout", "_collapse_limit", "hash_mem_multiplier", "plan_cache_mode", "client_min_messages"))
}

// checkSetting refuses a built-in function that would see the session's role or settings where a function has others.
func (b *binder) checkSetting(f *tree.Function, args []*tree.Expr) {
	if !f.Builtin || f.Volatility == "i" || b.path == nil && !b.configured {
		return
	}
	sees := slices.ContainsFunc([]string{"has_", "to_reg", "reg", "current_user", "current_schema", "getpgusername", "row_security_active",
		"format_type", "ts_stat", "ts_rewrite"}, func(prefix string) bool { return strings.HasPrefix(f.Name, prefix) })
	// Only an application's own settings, which have a dot, are sure to be the same.
	if sees || f.Name == "current_setting" && (args[0].Op != tree.Literal || !strings.Contains(args[0].Text, ".")) {
		eligibility.Unsupportedf("%s under another role or other settings", f.Name)
	}
}

// currentUser is for a keyword within a function that has its own role or path. It is nil if the session's value holds.
func (b *binder) currentUser(keyword string) *tree.Expr {
	if keyword == "CURRENT_SCHEMA" && b.path != nil {
		eligibility.Unsupportedf("%s under another search path", keyword)
	}
	if b.definer == nil || !slices.Contains([]string{"CURRENT_USER", "CURRENT_ROLE", "USER"}, keyword) {
		return nil
	}
	return b.typed(pgtype.NameOID, b.definer.Name)
}

func (b *binder) looksUp(e *tree.Expr) bool {
	return e.Find(func(part *tree.Expr) bool { return b.lookups[part.Func] })
}

// evaluateOnce marks the largest constants that may read tables.
func (b *binder) evaluateOnce(slots []**tree.Expr) {
	for _, slot := range slots {
		switch e := *slot; {
		case !e.Constant:
			if b.evaluateOnce(e.Operands()); e.Query != nil {
				b.evaluateOnce(tree.Places(e.Query))
			}
		case b.looksUp(e):
			*slot = &tree.Expr{Op: tree.Once, Type: e.Type, Collation: e.Collation, Value: e, Constant: true, Size: 1}
		}
	}
}
