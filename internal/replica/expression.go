package replica

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// NoteExpressions reports the queries that read a stored expression, and those that would have liked one.
const NoteExpressions Action = "note_expressions"

// FillHandle is the first argument of the ask_ functions in an Expression. No snapshot has it.
const FillHandle = 0

// StampColumn says which of a row's stored expressions have been computed: all whose Serial is at most its value.
// It is NULL in a row that replication has just written.
const StampColumn = "stored_upto"

// Expression is a function of one row of a leaf table, with all that its value depends on.
//
// A query reads stored values only for an Expression that it has printed again, to the very same ID. So whatever
// changes the meaning, be it a time zone, a replaced function or a column's bounds, at worst leaves them unused.
type Expression struct {
	// SQL is for DuckDB. It reads the columns with the attribute numbers in Reads.
	SQL   string
	Reads []int16
	// Asks are numbered as the ask_ calls in SQL.
	Asks []Ask
	// Functions each follow CREATE FUNCTION pg_temp.f1, f2 and so on: the asks call copies of a user's functions.
	Functions []string
	// Settings are the names and values under which PostgreSQL evaluates the asks.
	Settings [][2]string
	// ParsesTimes is set where text may be read as a date or a time, so that 'today' would not keep its value.
	ParsesTimes bool
}

// Ask is an expression for PostgreSQL over the columns a1, a2 and so on. It uses no type or function of a user's.
type Ask struct {
	SQL    string
	Args   []Operand
	Result Operand
}

// Operand is a type, whose values travel in binary unless they are held as text.
type Operand struct {
	OID uint32
	SQL string
}

// IsText reports a type whose values travel as text.
func (o Operand) IsText() bool { return StorageOf(o.OID, -1).Kind == Varchar }

// ID names an expression after its contents.
func (e Expression) ID() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %v %q %q", e.SQL, e.Asks, e.Functions, e.Settings)))
}

// ExpressionKey is an expression of one leaf table.
type ExpressionKey struct {
	Table uint32
	ID    string
}

// Name is what users see.
func (k ExpressionKey) Name() string { return "expr_" + k.ID[:min(len(k.ID), 12)] }

// ExpressionNote counts queries. Wanted is nil if they read the stored values.
type ExpressionNote struct {
	ExpressionKey
	Queries int64
	Wanted  *Expression
	// Written is the expression for people to read.
	Written string
	// Within has the IDs of up to ManyWholes larger expressions that they wanted too, and "" where they wanted none.
	Within []string
}

// ManyWholes is how many larger expressions a part must occur in to be stored beside them.
const ManyWholes = 3

// Add counts in the queries of another note on the same expression.
func (n *ExpressionNote) Add(other ExpressionNote) {
	within := slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.Within, other.Within))))
	other.Within = within[:min(len(within), ManyWholes)]
	other.Queries += n.Queries
	*n = other
}

// StoredColumn is an expression that a node has decided on.
type StoredColumn struct {
	ID    string
	State SummaryState
	// Serial counts up from one stored expression to the next.
	Serial int
}

// Name is the column in DuckDB.
func (c StoredColumn) Name() string { return fmt.Sprintf("stored_%d", c.Serial) }

// ExpressionStatus is a row of accel.stored_expressions.
type ExpressionStatus struct {
	ExpressionKey
	TableName, Written, TimeZone string
	State                        SummaryState
	Reason                       string
	// Computed counts the values so far, and Failed the rows that raised an error.
	Computed, Failed, Uses int64
	LastUsed               time.Time
	Upkeep                 time.Duration
}
