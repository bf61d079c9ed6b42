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
	// View is set on the top block of a view's definition.
	View *Relation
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
	// InView is set when a view's definition reads the table.
	InView bool
	// Borrowed holds the rows of a small table that is read from the source, not from the copy.
	Borrowed string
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

// Places returns the place of each expression in a source and beneath it, outside subqueries.
func Places(s Source) []**Expr { return appendPlaces(nil, s) }

func appendPlaces(all []**Expr, s Source) []**Expr {
	inputs, slots := parts(s)
	if block, ok := s.(*Select); ok {
		for _, cte := range block.With {
			inputs = append(inputs, cte.Body)
		}
		for _, c := range block.Out {
			slots = append(slots, &c.Def)
		}
	}
	all = append(all, slots...)
	for _, input := range inputs {
		all = appendPlaces(all, input)
	}
	return all
}
