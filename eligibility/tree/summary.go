package tree

// Summary takes the place of a Table beneath a grouping. It has a row for each group of the table's rows.
type Summary struct {
	Table *Table
	// Relations names the summary of each of the table's leaves.
	Relations []string
	// Rows counts the rows of each group.
	Rows *Column
	// Keys are the values that a group's rows share. Counts and Sums are aggregates of them.
	Keys, Counts, Sums []Stored
	// Where picks the rows before they are grouped. It reads Tested, which are keys of the stored groups.
	Where  *Expr
	Tested []Stored
}

// Stored is a column of a Summary, and the expression over the Table that it holds or aggregates.
type Stored struct {
	Column *Column
	Of     *Expr
}

func (*Summary) source() {}
