package stored

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
	"accelproxy/offload/pgsql"
)

// frozen is an expression that means the same whenever, and by whichever role, it is computed.
type frozen struct {
	speller *ducksql.Speller
	expr    *tree.Expr
	// functions are the definitions of the user's functions, whose copies expr calls.
	functions []string
	// parsed are the operands whose text may be parsed as a time.
	parsed []*tree.Expr
	// zoned says that its value can depend on the time zone, and styled on any of the settings.
	zoned, styled bool
	parsesTimes   bool
	failed        bool
}

// longestText bounds what a node is sent. A time zone's table of offsets takes 4 KB.
const longestText = 32 << 10

var (
	// The server reports these settings, and is asked for the others.
	reported   = []string{"TimeZone", "DateStyle", "IntervalStyle", "server_version"}
	unreported = []string{"timezone_abbreviations", "extra_float_digits", "bytea_output", "lc_monetary", "lc_numeric", "lc_time", "quote_all_identifiers"}
)

// freeze is false for an expression that reads anything but its row, or that could run a user's code.
func (r *Rewriter) freeze(e *tree.Expr) (*frozen, bool) {
	f := &frozen{speller: r.speller}
	f.expr = f.part(e)
	namesToday := func(literal *tree.Expr) bool {
		return literal.Op == tree.Literal && replica.ClockWord.MatchString(literal.Text)
	}
	return f, !f.failed && (!f.parsesTimes || !f.expr.Find(namesToday))
}

func (f *frozen) part(e *tree.Expr) *tree.Expr {
	if f.failed = f.failed || !isPlain(e.Type) || !isStandard(e.Collation) || !isStandard(e.Input); f.failed {
		return e
	}
	if e.Constant {
		if literal := f.speller.Literal(e); literal != nil {
			return literal
		}
	}
	f.weigh(e)
	part := *e
	part.Args = make([]*tree.Expr, len(e.Args))
	for i, arg := range e.Args {
		part.Args[i] = f.part(arg)
	}
	switch {
	case e.Constant:
		// Only a literal, perhaps cast, is left as it is.
		f.failed, f.parsesTimes = f.failed || e.Op != tree.Literal && e.Op != tree.Null && e.Op != tree.Cast || e.Element != nil, f.parsesTimes || e.Type.Category != "N"
	case e.Op == tree.Cast:
		f.failed = f.failed || e.Element != nil
		if e.Args[0].Type.Category != "D" && slices.Contains([]string{"D", "R", "A"}, e.Type.Category) {
			f.parses(part.Args)
		}
	case e.Func == nil:
	case !e.Func.Builtin:
		part.Func = f.copyOf(e.Func, part.Args)
	case e.Func.ReturnsSet, e.Func.Name == "@@":
		f.failed = true
	case e.Func.Volatility != "i":
		f.failed = f.failed || !e.Func.Operator && !pureWords[e.Func.Name]
	}
	return &part
}

// parses notes that some operands may be parsed as times. A number or a time never prints as 'now'.
func (f *frozen) parses(operands []*tree.Expr) {
	f.parsesTimes = true
	for _, e := range operands {
		if e.Op != tree.Ref && e.Op != tree.Literal && e.Op != tree.Null && !slices.Contains([]string{"B", "D", "N", "T"}, e.Type.Category) {
			f.parsed = append(f.parsed, e)
		}
	}
}

// weigh notes which settings one operation can depend on.
func (f *frozen) weigh(e *tree.Expr) {
	if e.Op == tree.Ref {
		return
	}
	neutral := func(x *tree.Expr) bool {
		return ducksql.Textual(x.Type) || x.Type.Is("bool", "int2", "int4", "int8", "uuid")
	}
	timely := func(x *tree.Expr) bool { return x.Type.Category == "D" || x.Constant && x != e && neutral(x) }
	fixed := e.Func == nil || e.Func.Builtin && e.Func.Volatility == "i"
	switch {
	case fixed && neutral(e) && all(e.Args, neutral):
	case e.Constant:
		f.styled = true
	case e.Op == tree.Cast && timely(e) && timely(e.Args[0]),
		e.Op == tree.Call && e.Func.Builtin && slices.Contains([]string{"date_trunc", "extract", "date_part", "date"}, e.Func.Name) && all(e.Args, timely):
		f.zoned = true
	default:
		f.styled = true
	}
}

func all(list []*tree.Expr, test func(*tree.Expr) bool) bool {
	return !slices.ContainsFunc(list, func(e *tree.Expr) bool { return !test(e) })
}

// isPlain reports one of PostgreSQL's own types whose values name nothing in the catalog, and need no clock.
func isPlain(t *tree.Type) bool {
	name := strings.TrimPrefix(t.Builtin, "_")
	return name != "" && !strings.HasPrefix(name, "reg") && name != "aclitem" && name != "timetz" && name != "xml" && name != "money"
}

func isStandard(c *tree.Collation) bool { return c == nil || strings.HasPrefix(c.SQL, "pg_catalog.") }

// copyOf returns what stands for a user's function on the node's connection.
func (f *frozen) copyOf(original *tree.Function, args []*tree.Expr) *tree.Function {
	var d definition
	if f.failed = f.failed || original.Operator || json.Unmarshal([]byte(f.speller.Evaluate(definitionSQL(original.OID))), &d) != nil; f.failed {
		return original
	}
	text, parsesTimes, pure := d.check()
	if f.failed = !pure; parsesTimes {
		f.parses(args)
	}
	if !slices.Contains(f.functions, text) {
		f.functions = append(f.functions, text)
	}
	copied := *original
	copied.Schema, copied.Name = "pg_temp", fmt.Sprint("f", 1+slices.Index(f.functions, text))
	return &copied
}

// print completes what the printer gives. DuckDB's own part has the effect of any setting in its text.
func (f *frozen) print(t *tree.Table, leaf tree.Leaf) (replica.Expression, bool) {
	x, ok := f.speller.Expression(t, leaf, f.expr)
	size := len(x.SQL) + len(strings.Join(f.functions, ""))
	for _, ask := range x.Asks {
		size += len(ask.SQL)
	}
	if ok = ok && size <= longestText; !ok || x.Asks == nil {
		return x, ok
	}
	// What PostgreSQL computes may be parsed within the same ask, where the node cannot search it for the clock's words.
	for _, operand := range f.parsed {
		if inner, printed := f.speller.Expression(t, leaf, operand); !printed || inner.Asks != nil {
			return x, false
		}
	}
	x.Functions, x.ParsesTimes = f.functions, f.parsesTimes
	if f.zoned || f.styled {
		for _, name := range reported {
			x.Settings = append(x.Settings, [2]string{name, f.speller.Parameter(name)})
		}
	}
	if f.styled {
		sql := "pg_catalog.concat_ws(' ', pg_catalog.current_setting('" + strings.Join(unreported, "'), pg_catalog.current_setting('") + "'))"
		values := strings.Split(f.speller.Evaluate(sql), " ")
		for i, value := range values {
			x.Settings = append(x.Settings, [2]string{unreported[min(i, len(unreported)-1)], value})
		}
		ok = len(values) == len(unreported)
	}
	return x, ok
}

// readable prints an expression for people.
func (r *Rewriter) readable(t *tree.Table, e *tree.Expr, literals bool) string {
	if e.Constant && !literals {
		return "?"
	} else if e.Constant {
		e = cmp.Or(r.speller.Literal(e), e)
	}
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		if args[i] = r.readable(t, arg, literals); arg.Op == tree.Call && arg.Func.Operator && (e.Op != tree.Call || e.Func.Operator) {
			args[i] = "(" + args[i] + ")"
		}
	}
	switch {
	case e.Op == tree.Ref:
		return t.Relation.Attributes[slices.Index(t.Columns, e.Column)].Name
	case e.Op == tree.Literal:
		return wire.Quote(e.Text)
	case e.Op == tree.Cast && e.Type == e.Args[0].Type:
		return args[0]
	case e.Op == tree.Cast:
		return args[0] + "::" + e.Type.Builtin
	case e.Op == tree.Call && !e.Func.Operator:
		return e.Func.Name + "(" + strings.Join(args, ", ") + ")"
	case e.Op == tree.Call && len(args) == 2:
		return args[0] + " " + e.Func.Name + " " + args[1]
	case slices.Contains([]tree.Op{tree.And, tree.Or, tree.Not, tree.Test, tree.Case, tree.Coalesce}, e.Op):
		return pgsql.Conditional(e, args)
	}
	return pgsql.Apply(e, args)
}
