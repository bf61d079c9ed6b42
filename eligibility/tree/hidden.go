package tree

// Hidden are the stored expressions that a scan of a Table reads beside its columns.
type Hidden struct {
	// Known is true for a row that has all the Values. In any other they are NULL, and are computed as usual.
	Known  *Column
	Values []Stored
	// Serials has those of the Values for each of the table's leaves, or nil for a leaf that stores none.
	Serials [][]int
	// Spared are the table's columns that nothing reads in a Known row.
	Spared []*Column
}
