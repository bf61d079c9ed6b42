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
	return recipes, ducksql.Spell(pinned, source, func(speller *ducksql.Speller) {
		c := whole(query, speller)
		for _, leaf := range c.table.Leaves {
			recipes[leaf.OID] = c.recipe(leaf)
		}
	})
}

// Why words the refusal of a definition.
func Why(refusal *eligibility.Refusal) string { return refusal.Why() }

// whole takes a query as the definition of a summary, or abandons it.
func whole(query *tree.Query, speller *ducksql.Speller) *cover {
	if len(query.Tables) > 1 {
		eligibility.Unsupportedf("it must read one table; group by the columns that queries join on, and they will join the summary")
	}
	var found []fact
	if len(query.Groupings) == 1 {
		found = facts(query.Groupings[0])
	}
	if len(found) == 0 || found[0].tooLarge() {
		eligibility.Unsupportedf("it must group the rows of one table, once")
	}
	f := found[0]
	c := (&Rewriter{speller: speller}).proposal(f, true)
	for _, out := range f.block.Out {
		e := f.inline(out.Def)
		switch {
		case slices.Contains(f.block.Group.Keys, out):
			if !e.Constant && (!groupable(e) || !c.has(replica.AsKey, e)) {
				eligibility.Unsupportedf("key %d is a float or an interval, or %s", slices.Index(f.block.Out, out)+1, uncomputable)
			}
		case e.Op != tree.Aggregate:
		case e.Over.Distinct || !e.Func.Builtin || !slices.Contains([]string{"count", "sum", "avg"}, e.Func.Name):
			eligibility.Unsupportedf("only count, sum and avg without DISTINCT follow from deltas; group by the argument of this %s instead", e.Func.Name)
		case !e.Type.Is("int8", "numeric"):
			eligibility.Unsupportedf("a running %s of %s would not stay exact", e.Func.Name, e.Args[0].Type.Builtin)
		}
	}
	for _, condition := range f.conditions() {
		if slices.ContainsFunc(conjuncts(f.inline(condition)), func(e *tree.Expr) bool { return !c.has(replica.AsFilter, e) }) {
			eligibility.Unsupportedf("a condition %s", uncomputable)
		}
	}
	undeclared := func(s tree.Stored) bool {
		return !slices.ContainsFunc(f.block.Group.Keys, func(key *tree.Column) bool { return f.inline(key.Def).Equal(s.Of) })
	}
	if !c.attempt() || slices.ContainsFunc(c.source.Keys, undeclared) {
		eligibility.Unsupportedf("an aggregate's argument can be NaN or exceed %d digits, or an expression %s", replica.MaxPrecision, uncomputable)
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
	keys, r := each("%s", held(c.source.Keys)), c.table.Relation
	items := slices.Concat(keys, []string{"pg_catalog.count(*)"},
		each("pg_catalog.count(%s)", held(c.source.Counts)), each("pg_catalog.sum(%s)", held(c.source.Sums)))
	sql := "SELECT " + strings.Join(items, ", ") + " FROM " + pgx.Identifier{r.Schema, r.Name}.Sanitize()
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
		return pgx.Identifier{c.table.Relation.Attributes[slices.Index(c.table.Columns, e.Column)].Name}.Sanitize()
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

// automatic names a definition after its contents, so that every proxy asks for it by one name.
func automatic(d replica.Definition) replica.Definition {
	digest := sha256.Sum256([]byte(d.TimeZone + "\n" + d.SQL))
	d.Name = fmt.Sprintf("%s%x", replica.AutomaticPrefix, digest[:6])
	return d
}

func (c *cover) recipe(leaf tree.Leaf) (r replica.Recipe) {
	spell := func(e *tree.Expr) ducksql.Spelling {
		for i, column := range c.table.Columns {
			if e.Find(func(part *tree.Expr) bool { return part.Column == column }) {
				r.Reads = with(r.Reads, leaf.Numbers[c.table.Relation.Attributes[i].Name])
			}
		}
		s, _ := c.speller.Of(c.table, leaf, e)
		return s
	}
	// A sum has the greatest scale among its values. With the scale as a key, that is known after deletions too.
	scaled := func(e *tree.Expr) ducksql.Spelling {
		s := spell(e)
		if s.ScaleSQL != "" {
			r.Keys = with(r.Keys, s.ScaleSQL)
		}
		return s
	}
	for _, e := range held(c.source.Keys) {
		key := scaled(e).SQL
		r.Keys = with(r.Keys, key)
	}
	for _, e := range held(c.source.Counts) {
		r.Counts = with(r.Counts, spell(e).SQL)
	}
	for _, e := range held(c.source.Sums) {
		s := scaled(e)
		r.Sums = with(r.Sums, replica.Sum{SQL: s.SQL, Scale: s.Scale})
	}
	for _, e := range c.filters {
		r.Filters = with(r.Filters, spell(e).SQL)
	}
	return r
}

func with[T comparable](set []T, item T) []T {
	if slices.Contains(set, item) {
		return set
	}
	return append(set, item)
}
