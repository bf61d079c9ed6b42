package tree

// Query is a whole bound query.
type Query struct {
	Root *Select
	// Cut is the block that sorts the result and applies its LIMIT, if nothing above it can move a row.
	Cut *Select
	// Size is what is known of the result's.
	Size Size
	// ReadsClock says that it has a literal such as 'today', which PostgreSQL fixes as it parses a statement.
	ReadsClock bool
	// Tables are the scans, and Constants the largest expressions that read no row.
	Tables    []*Table
	Constants []*Expr
	// Once are the Constants that may read tables. Values has those that are evaluated, by their SQL.
	Once   []*Expr
	Values map[string][]byte
	// Groupings are the blocks that group.
	Groupings []*Select
	// Privileges must all be held before the query may run.
	Privileges []Privilege
}

// Privilege is SELECT on a Relation's Column, or on any of its columns if none is named, or EXECUTE on a Function.
type Privilege struct {
	// Role is zero for the session's current one.
	Role, Relation, Function uint32
	Column                   string
}

// Size is that of a result.
type Size int8

// A result is taken to be Small, unless the planner expects it to be Large or it has proved Bulky.
const (
	Small Size = iota
	Large
	Bulky
)

// OfSize returns the query for a result of that size.
func (q *Query) OfSize(size Size) *Query {
	sized := *q
	sized.Size = size
	return &sized
}

// WithRows returns the query with the rows of some of its Tables given, as Table.SourceRows holds them.
func (q *Query) WithRows(rows map[*Table]string) *Query {
	if len(rows) == 0 {
		return q
	}
	clone := q.Clone()
	for i, t := range q.Tables {
		clone.Tables[i].SourceRows = rows[t]
	}
	return clone
}

// WithValues returns the query with its Once evaluated.
func (q *Query) WithValues(values map[string][]byte) *Query {
	evaluated := *q
	evaluated.Values = values
	return &evaluated
}

// Analyze completes a new tree: it marks the columns that the result depends on, and collects what they read.
func Analyze(root *Select) *Query {
	q := &Query{Root: root}
	q.source(root)
	q.columns(root.Out)
	return q
}

func (q *Query) source(s Source) {
	switch s := s.(type) {
	case *Select:
		if s.Group != nil {
			q.Groupings = append(q.Groupings, s)
			q.columns(s.Group.Keys)
		}
	case *Table:
		q.Tables = append(q.Tables, s)
	case *SetOp:
		if !s.All || s.Kind != "UNION" {
			q.columns(s.Columns)
		}
	case *CTERef:
		if s.CTE.Uses++; s.CTE.Uses == 1 {
			q.source(s.CTE.Body)
		}
	}
	inputs, slots := parts(s)
	for _, input := range inputs {
		q.source(input)
	}
	for _, slot := range slots {
		q.expr(*slot)
	}
}

func (q *Query) columns(columns []*Column) {
	for _, c := range columns {
		if c.Used {
			continue
		}
		c.Used = true
		q.columns(c.Inputs)
		if c.Def != nil {
			q.expr(c.Def)
		}
	}
}

func (q *Query) expr(e *Expr) {
	switch {
	case e.Constant:
		if q.Constants = append(q.Constants, e); e.Op == Once {
			q.Once = append(q.Once, e)
		}
		return
	case e.Op == Ref:
		q.columns([]*Column{e.Column})
	case e.Query != nil:
		q.source(e.Query)
		if e.Op != Exists {
			q.columns(e.Query.Out)
		}
	}
	for _, slot := range e.Operands() {
		q.expr(*slot)
	}
}
