package tree

// Column is a value that flows between the blocks of a query. Its ID is unique in the query.
type Column struct {
	ID        int
	Type      *Type
	Collation *Collation
	// Def computes the column, unless a table, a function or a set operation supplies it.
	Def *Expr
	// Inputs are the columns that a set operation or a reference to a CTE takes it from.
	Inputs []*Column
	// Used is set by Analyze. Unused columns are not printed, so they cannot stand in a query's way.
	Used bool
}

// Ref returns an expression that reads the column.
func (c *Column) Ref() *Expr {
	return &Expr{Op: Ref, Type: c.Type, Collation: c.Collation, Column: c, Size: 1}
}

// Source is something that yields rows.
type Source interface{ source() }

// Select is one block. A SQL SELECT becomes a stack of them, so that each does one thing: it groups, or
// computes windows, or sorts and limits.
type Select struct {
	With  []*CTE
	From  Source
	Where *Expr
	// Group makes this block an aggregation. Its Out are the keys and whole aggregates.
	Group *Group
	// Pass keeps the columns of From beside Out.
	Pass          bool
	Out           []*Column
	Order         []Sort
	Limit, Offset *Expr
	// Sealed marks a block that reads what the session's role may not, and gives only what it may: a table's
	// policies, a view, or a SECURITY DEFINER function. Nothing from inside it may reach the client's backend.
	Sealed bool
	// Barrier keeps outer conditions from being tested on the rows that a Sealed block drops.
	Barrier bool
}

// Group lists the keys, and the grouping sets as indexes into them if there is more than one.
type Group struct {
	Keys []*Column
	Sets [][]int
}

// CTE is a WITH query.
type CTE struct {
	ID        int
	Body      Source
	Columns   []*Column
	Recursive bool
	// Uses counts the references that Analyze reached.
	Uses int
}

// CTERef reads a CTE.
type CTERef struct {
	CTE     *CTE
	Columns []*Column
}

// Table scans a relation. Columns match its Attributes; Mods are their modifiers, seen through domains.
type Table struct {
	Relation *Relation
	Leaves   []Leaf
	Columns  []*Column
	Mods     []int32
	// Privileged is set when it is read as another role, and the session's own may not read all of it.
	Privileged bool
	// SourceRows holds the rows of a small table that is read from the source, not from the copy.
	SourceRows string
	// Hidden is set by the rewrite that reads stored expressions.
	Hidden *Hidden
}

// Join joins two sources; Kind is INNER, LEFT, RIGHT or FULL. Right may read the columns of Left.
type Join struct {
	Kind        string
	Left, Right Source
	On          *Expr
	// Lateral is set when Right may read Left.
	Lateral bool
}

// SetOp is UNION, INTERSECT or EXCEPT. Each column has one input per arm.
type SetOp struct {
	Kind    string
	All     bool
	Arms    []*Select
	Columns []*Column
}

// Values is a VALUES list.
type Values struct {
	Rows    [][]*Expr
	Columns []*Column
}

// FunctionScan reads a set-returning function.
type FunctionScan struct {
	Call       *Expr
	Columns    []*Column
	Ordinality *Column
	// Definitions match Columns, where the query has a column definition list.
	Definitions []Definition
}

// Definition is a name and a type as written, which may be a domain.
type Definition struct {
	Name string
	Type *Type
	Mods []int32
}

func (*Select) source()       {}
func (*CTERef) source()       {}
func (*Table) source()        {}
func (*Join) source()         {}
func (*SetOp) source()        {}
func (*Values) source()       {}
func (*FunctionScan) source() {}

// parts returns a source's inputs and the places of its expressions, the definitions of Out apart.
func parts(s Source) (inputs []Source, slots []**Expr) {
	switch s := s.(type) {
	case *Select:
		if s.From != nil {
			inputs = append(inputs, s.From)
		}
		slots = sortPlaces(present(nil, &s.Where, &s.Limit, &s.Offset), s.Order)
	case *Join:
		inputs, slots = []Source{s.Left, s.Right}, present(nil, &s.On)
	case *SetOp:
		for _, arm := range s.Arms {
			inputs = append(inputs, arm)
		}
	case *Values:
		for _, row := range s.Rows {
			slots = places(slots, row)
		}
	case *FunctionScan:
		slots = append(slots, &s.Call)
	}
	return inputs, slots
}

// walk visits a source and those beneath it, outside subqueries, each with the places of all its expressions.
func walk(s Source, visit func(Source, []**Expr)) {
	inputs, slots := parts(s)
	if block, ok := s.(*Select); ok {
		for _, cte := range block.With {
			inputs = append(inputs, cte.Body)
		}
		for _, c := range block.Out {
			slots = append(slots, &c.Def)
		}
	}
	visit(s, slots)
	for _, input := range inputs {
		walk(input, visit)
	}
}

// Places returns the place of each expression in a source and beneath it, outside subqueries.
func Places(s Source) (all []**Expr) {
	walk(s, func(_ Source, slots []**Expr) { all = append(all, slots...) })
	return all
}

// Sources returns a source and all beneath it, subqueries included.
func Sources(root Source) (all []Source) {
	collect := func(s Source, _ []**Expr) { all = append(all, s) }
	walk(root, collect)
	FindIn(root, func(e *Expr) bool {
		if e.Query != nil {
			walk(e.Query, collect)
		}
		return false
	})
	return all
}

// Conditions returns each WHERE and ON of those.
func Conditions(root Source) (all []*Expr) {
	for _, s := range Sources(root) {
		if block, ok := s.(*Select); ok && block.Where != nil {
			all = append(all, block.Where)
		} else if join, ok := s.(*Join); ok && join.On != nil {
			all = append(all, join.On)
		}
	}
	return all
}
