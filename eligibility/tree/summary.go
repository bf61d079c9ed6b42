package tree

// Summary takes the place of a Table beneath a grouping. It has a row for each group of the table's rows.
type Summary struct {
	// Joined, if set, is a second table whose place it takes too. Its groups are then of their join.
	Table, Joined *Table
	// Relations names the summary of each of the table's leaves, and Ungrouped the same columns for each row.
	Relations, Ungrouped []string
	// Rows counts the rows of each group.
	Rows *Column
	// Keys are the values that a group's rows share. Counts, Sums and Extremes are aggregates of them.
	Keys, Counts, Sums []Stored
	Extremes           []Extremum
	// Where picks the rows before they are grouped. It reads Tested, which are keys of the stored groups.
	Where  *Expr
	Tested []Stored
	Edges  Edges
}

// Stored is a column of a Summary, and the expression over the Table that it holds or aggregates.
type Stored struct {
	Column *Column
	Of     *Expr
}

// Extremum is a group's least or greatest value. Unless Occurrences is positive, that value may have been deleted.
type Extremum struct {
	Stored
	Greatest    bool
	Occurrences *Column
}

// Edges are the units of time in which a query's bounds fall. Their rows are read from the table, each as a group of its
// own. That makes the time itself a key: any other group has the start of its unit, which compares as all its rows do.
type Edges struct {
	// Moment is the time, or nil if there are no edges. Key is the stored key that truncates it.
	Moment *Expr
	Key    Stored
	// Start is the Key's column as a value of the Moment's type.
	Start *Expr
	Unit  string
	// Bounds has two constants for each edge: its start, and that of the next unit.
	Bounds []*Expr
}

func (*Summary) source() {}
