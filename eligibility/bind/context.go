package bind

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

// context is what the text of a view, a policy or a function means differently from the statement's own.
type context struct {
	// catalog resolves its names.
	catalog Catalog
	// reader is the role whose privileges and policies count for its tables, or 0 for the session's.
	reader uint32
	// definer is CURRENT_USER within a SECURITY DEFINER function.
	definer *tree.Role
	// path is the search path that a function has set, or that its definer reads differently.
	path []string
	// configured is set within a function that has SET clauses, and unsecured if one turns row_security off.
	configured, unsecured bool
	inPolicy              bool
	// call is the function whose body it is.
	call *inlining
	// callers are the functions whose bodies enclose it.
	callers []*tree.Function
	// depth counts the definitions that enclose it.
	depth int
}

// maxDepth ends a policy that leads back to itself.
const maxDepth = 100

// user is CURRENT_USER, or 0 for the session's.
func (c context) user() uint32 {
	if c.definer == nil {
		return 0
	}
	return c.definer.OID
}

// enter starts on a definition that PostgreSQL has printed for this session. Defer what it returns.
func (b *binder) enter() (leave func()) {
	outer := b.context
	if b.depth++; b.depth > maxDepth {
		eligibility.Abandon(eligibility.Refuse(eligibility.TooComplex, "definitions nested deeper than %d", maxDepth))
	}
	b.catalog, b.call = b.session, nil
	return func() { b.context = outer }
}

// attempt runs work, and undoes what it has noted if it is refused. Any other error abandons the query.
func (b *binder) attempt(work func()) *eligibility.Refusal {
	before := b.findings
	err := func() (err error) {
		defer eligibility.Catch(&err)
		work()
		return nil
	}()
	refusal, refused := errors.AsType[*eligibility.Refusal](err)
	if err != nil && (!refused || refusal.Reason == eligibility.TooComplex) {
		eligibility.Abandon(err)
	}
	if refused {
		b.findings = before
	}
	return refusal
}

// printedExpr parses an expression that PostgreSQL has printed.
func printedExpr(text string) *pg.Node {
	return eligibility.Must(Parse("SELECT " + text)).TargetList[0].GetResTarget().Val
}

var pathItem = regexp.MustCompile(`"(?:[^"]|"")*"|[^,\s]+`)

// splitPath reads a search_path, and adds the schemas that come first unless it names them.
func splitPath(setting string) (path []string) {
	for _, item := range pathItem.FindAllString(setting, -1) {
		path = append(path, identifier(item))
	}
	for _, implicit := range []string{"pg_catalog", "pg_temp"} {
		if !slices.Contains(path, implicit) {
			path = slices.Insert(path, 0, implicit)
		}
	}
	return path
}

// identifier unquotes a name, or folds it as PostgreSQL does.
func identifier(written string) string {
	if len(written) > 1 && written[0] == '"' {
		return strings.ReplaceAll(written[1:len(written)-1], `""`, `"`)
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, written)
}

// pathCatalog resolves names along a search path that is not the session's.
type pathCatalog struct {
	Catalog
	schemas []string
	// used are the schemas in which names were found, pg_catalog apart.
	used []string
}

func (c *pathCatalog) use(schema string) {
	if schema != "pg_catalog" && !slices.Contains(c.used, schema) {
		c.used = append(c.used, schema)
	}
}

func search[T any](c *pathCatalog, name []string, find func([]string) (*T, error)) (found *T, err error) {
	if len(name) > 1 {
		c.use(name[len(name)-2])
		return find(name)
	}
	for _, schema := range c.schemas {
		if found, err = find([]string{schema, name[0]}); !isMissing(err) {
			c.use(schema)
			break
		}
	}
	return found, err
}

// isMissing tells the catalog's refusal of a name that it lacks from its others.
func isMissing(err error) bool {
	refusal, ok := errors.AsType[*eligibility.Refusal](err)
	return ok && refusal.Reason == eligibility.Unsupported
}

func (c *pathCatalog) Relation(name []string) (*tree.Relation, error) {
	return search(c, name, c.Catalog.Relation)
}

func (c *pathCatalog) TypeNamed(name []string) (*tree.Type, error) {
	return search(c, name, c.Catalog.TypeNamed)
}

func (c *pathCatalog) CollationNamed(name []string) (*tree.Collation, error) {
	return search(c, name, c.Catalog.CollationNamed)
}

func (c *pathCatalog) Routines(schema, name string, operator bool) (found []*tree.Function, _ error) {
	if schema != "" {
		c.use(schema)
		return c.Catalog.Routines(schema, name, operator)
	}
	for _, schema := range c.schemas {
		if strings.HasPrefix(schema, "pg_temp_") {
			continue
		}
		routines, err := c.Catalog.Routines(schema, name, operator)
		if err != nil {
			return nil, err
		}
		for _, f := range routines {
			if !slices.ContainsFunc(found, func(earlier *tree.Function) bool { return slices.Equal(earlier.Params, f.Params) }) {
				c.use(schema)
				found = append(found, f)
			}
		}
	}
	return found, nil
}
