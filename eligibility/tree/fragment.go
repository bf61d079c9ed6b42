package tree

// Fragment takes the place of a part of a query that Trino runs.
type Fragment struct {
	SQL     string
	Columns []*Column
	// Forms match Columns, and say how the result gives each.
	Forms []Form
	// Piecewise is set if the rest of the query treats each of its rows by itself.
	Piecewise bool
}

// Form is what is known of a value beside its type.
type Form struct {
	// Digits and Scale bound a number's digits before and after the point.
	Digits, Scale int
	// Pad is the width of a char(n) that comes without its trailing blanks.
	Pad int
	// Special is set unless it is never NaN or infinite.
	Special bool
	// A numeric is a decimal, unless it is Spelled as PostgreSQL's text. A Scaled one is followed by its own scale, and
	// a Divided one by the count that it is yet to be divided by.
	Spelled, Scaled, Divided bool
}

func (*Fragment) source() {}
