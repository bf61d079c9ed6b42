package summary

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/offload/ducksql"
	"accelproxy/offload/pgsql"
)

// Define checks a user's query, and restates it so that it means the same in any session. pinned describes its tables.
func Define(query *tree.Query, pinned replica.Pinned, source ducksql.Source) (d replica.Definition, err error) {
	err = ducksql.Spell(pinned, source, func(speller *ducksql.Speller) {
		d = whole(query, speller).definition(source.Parameter("TimeZone"))
	})
	return d, err
}

// Recipes prints a bound definition for each of its leaves that pinned has.
func Recipes(query *tree.Query, pinned replica.Pinned, source ducksql.Source) (map[uint32]replica.Recipe, error) {
	recipes := map[uint32]replica.Recipe{}
	query = query.Clone()
	for _, t := range query.Tables {
		t.Leaves = slices.DeleteFunc(slices.Clone(t.Leaves), func(leaf tree.Leaf) bool { return pinned.Tables[leaf.OID].Name == "" })
	}
	if slices.ContainsFunc(query.Tables, func(t *tree.Table) bool { return len(t.Leaves) == 0 }) {
		return recipes, nil
	}
	return recipes, ducksql.Spell(pinned, source, func(speller *ducksql.Speller) {
		c := whole(query, speller)
		for _, leaf := range c.table.Leaves {
			recipes[leaf.OID] = c.recipe(leaf)
		}
	})
}

// whole takes a query as the definition of a summary, or abandons it.
func whole(query *tree.Query, speller *ducksql.Speller) *cover {
	if len(query.Tables) > 2 {
		eligibility.Unsupportedf("it must read one table or two; group by the columns that queries join others on, and those will join the summary")
	}
	var found []fact
	if len(query.Groupings) == 1 {
		found = facts(query.Groupings[0])
	}
	if len(found) == 0 || found[0].tooLarge() {
		eligibility.Unsupportedf("it must group the rows of one table, once")
	}
	f, paired := found[0], false
	if len(found) == 2 {
		f, paired = pair(found[0], found[1])
	}
	if len(query.Tables) == 2 && !paired {
		eligibility.Unsupportedf("two tables must be different ones, not both partitioned, in an inner join on equal columns")
	}
	c := (&Rewriter{speller: speller}).proposal(f, true)
	for _, out := range f.block.Out {
		e := f.inline(out.Def)
		switch {
		case slices.Contains(f.block.Group.Keys, out):
			if !e.Constant && (!groupable(e) || !c.has(replica.AsKey, e)) {
				eligibility.Unsupportedf("key %d is a float or an interval, or %s", slices.Index(f.block.Out, out)+1, uncomputable)
			}
		case e.Op != tree.Aggregate, e.Func.Builtin && (e.Over.Distinct || e.Func.Name == "min" || e.Func.Name == "max"):
		case !e.Func.Builtin || !slices.Contains([]string{"count", "sum", "avg"}, e.Func.Name):
			eligibility.Unsupportedf("only count, sum, avg, min and max can be kept; group by the argument of this %s instead", e.Func.Name)
		case !e.Type.Is("int8", "numeric"):
			eligibility.Unsupportedf("a running %s of %s would not stay exact", e.Func.Name, e.Args[0].Type.Builtin)
		}
	}
	for _, condition := range f.conditions() {
		if slices.ContainsFunc(tree.Conjuncts(f.inline(condition)), func(e *tree.Expr) bool { return !c.has(replica.AsFilter, e) }) {
			eligibility.Unsupportedf("a condition %s", uncomputable)
		}
	}
	undeclared := func(s tree.Stored) bool {
		return !slices.ContainsFunc(c.counted, s.Of.Equal) && !slices.ContainsFunc(f.block.Group.Keys, func(key *tree.Column) bool { return f.inline(key.Def).Equal(s.Of) })
	}
	if !c.attempt() || slices.ContainsFunc(c.source.Keys, undeclared) {
		eligibility.Unsupportedf("an aggregate's argument can be NaN, exceed %d digits, or is a min or max of text (make that a key), or an expression %s", replica.MaxPrecision, uncomputable)
	}
	return c
}

const uncomputable = "is not one that DuckDB computes from the row alone"

// definition states the summary that the cover reads. Equal summaries get equal text.
func (c *cover) definition(timeZone string) replica.Definition {
	each := func(format string, exprs []*tree.Expr) (texts []string) {
		for _, e := range exprs {
			texts = append(texts, fmt.Sprintf(format, c.forPostgreSQL(e)))
		}
		return slices.Compact(slices.Sorted(slices.Values(texts)))
	}
	var least, greatest []*tree.Expr
	for _, x := range c.source.Extremes {
		if x.Greatest {
			greatest = append(greatest, x.Of)
		} else {
			least = append(least, x.Of)
		}
	}
	keys := each("%s", slices.DeleteFunc(held(c.source.Keys), func(e *tree.Expr) bool { return slices.ContainsFunc(c.counted, e.Equal) }))
	items := slices.Concat(keys, []string{"pg_catalog.count(*)"},
		each("pg_catalog.count(%s)", held(c.source.Counts)), each("pg_catalog.sum(%s)", held(c.source.Sums)),
		each("pg_catalog.min(%s)", least), each("pg_catalog.max(%s)", greatest), each("pg_catalog.count(DISTINCT %s)", c.counted))
	name := func(t *tree.Table) string { return pgx.Identifier{t.Relation.Schema, t.Relation.Name}.Sanitize() }
	sql := "SELECT " + strings.Join(items, ", ") + " FROM " + name(c.table)
	if c.joined != nil {
		sql += " a, " + name(c.joined) + " b"
	}
	if c.filters != nil {
		sql += " WHERE " + strings.Join(each("%s", c.filters), " AND ")
	}
	if keys != nil {
		sql += " GROUP BY " + strings.Join(keys, ", ")
	}
	return replica.Definition{SQL: sql, TimeZone: timeZone}
}

func held(list []tree.Stored) (exprs []*tree.Expr) {
	for _, s := range list {
		exprs = append(exprs, s.Of)
	}
	return exprs
}

func (c *cover) forPostgreSQL(e *tree.Expr) string {
	if e.Op == tree.Ref {
		switch {
		case c.joined == nil:
			return pgx.Identifier{nameOf(c.table, e.Column)}.Sanitize()
		case slices.Contains(c.table.Columns, e.Column):
			return pgx.Identifier{"a", nameOf(c.table, e.Column)}.Sanitize()
		}
		return pgx.Identifier{"b", nameOf(c.joined, e.Column)}.Sanitize()
	}
	operands := make([]string, len(e.Args))
	for i, arg := range e.Args {
		operands[i] = c.forPostgreSQL(arg)
	}
	// These must bind to the same tree again. The node has only pg_catalog in its search path.
	switch {
	case e.Op == tree.In && e.Func.Name == "=":
		return "(" + operands[0] + " IN (" + strings.Join(operands[1:], ", ") + "))"
	case e.Op == tree.Distinct:
		return "(" + operands[0] + " IS DISTINCT FROM " + operands[1] + ")"
	}
	return pgsql.Apply(e, operands)
}

func nameOf(t *tree.Table, c *tree.Column) string {
	return t.Relation.Attributes[slices.Index(t.Columns, c)].Name
}

// automatic names a definition after its contents, so that every proxy asks for it by one name.
func automatic(d replica.Definition) replica.Definition {
	digest := sha256.Sum256([]byte(d.TimeZone + "\n" + d.SQL))
	d.Name = fmt.Sprintf("%s%x", replica.AutomaticPrefix, digest[:6])
	return d
}

func (c *cover) recipe(leaf tree.Leaf) replica.Recipe {
	r := replica.Recipe{Scales: map[string]int{}, Distinct: c.counted != nil}
	if c.joined != nil {
		second := c.joined.Leaves[0]
		r.Join = &replica.Join{OID: second.OID}
		for _, link := range c.links() {
			r.Join.Links = with(r.Join.Links, [2]int16{leaf.Numbers[nameOf(c.table, bareColumn(link.Args[0]))], second.Numbers[nameOf(c.joined, bareColumn(link.Args[1]))]})
		}
	}
	add := func(list *[]string, role replica.Role, e *tree.Expr) ducksql.Spelling {
		e.Find(func(part *tree.Expr) bool {
			if slices.Contains(c.table.Columns, part.Column) {
				r.Reads = with(r.Reads, leaf.Numbers[nameOf(c.table, part.Column)])
			} else if part.Column != nil {
				r.Join.Reads = with(r.Join.Reads, c.joined.Leaves[0].Numbers[nameOf(c.joined, part.Column)])
			}
			return false
		})
		s, _ := c.spell(leaf, e)
		if beside := besideKey(role, s); beside != "" {
			r.Keys = with(r.Keys, beside)
		}
		*list = with(*list, s.SQL)
		return s
	}
	for _, e := range held(c.source.Keys) {
		add(&r.Keys, replica.AsKey, e)
	}
	for _, e := range held(c.source.Counts) {
		add(&r.Counts, replica.AsCount, e)
	}
	for _, e := range held(c.source.Sums) {
		s := add(&r.Sums, replica.AsSum, e)
		r.Scales[s.SQL] = s.Scale
	}
	for _, x := range c.source.Extremes {
		if x.Greatest {
			add(&r.Greatest, replica.AsGreatest, x.Of)
		} else {
			add(&r.Least, replica.AsLeast, x.Of)
		}
	}
	for _, e := range c.filters {
		add(&r.Filters, replica.AsFilter, e)
	}
	return r
}

func with[T comparable](set []T, item T) []T {
	if slices.Contains(set, item) {
		return set
	}
	return append(set, item)
}
