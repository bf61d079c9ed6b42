package replica

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The actions on summaries, which users know as materialized query tables.
const (
	CreateSummary Action = "create_mqt"
	DropSummary   Action = "drop_mqt"
	// NoteSummaries reports the queries that used a summary, and those that would have liked one.
	NoteSummaries Action = "note_summaries"
)

// AutomaticPrefix starts the name of each summary that queries have asked for, and of no other.
const AutomaticPrefix = "auto_"

// Definition is what is stored of a summary.
type Definition struct {
	Name string
	// SQL groups one table, or a join of two. Its names are qualified, and it is read under TimeZone.
	SQL, TimeZone string
	// Written is the query as its author gave it.
	Written string `json:",omitempty" cbor:",omitempty"`
}

// SummaryNote is a summary in a Command. SQL is empty where the name is enough.
type SummaryNote struct {
	Definition
	Queries int64
	// Missed says that one of them found a least or greatest value deleted, and read the table.
	Missed bool `cbor:",omitempty"`
}

// Recipe is a definition as it applies to one leaf table: DuckDB expressions over that table's columns.
//
// A query may use a summary only for expressions that it prints to the very same text. So whatever changes an
// expression's meaning, be it a time zone, DDL or a column's bounds, can at worst leave the summary unused.
type Recipe struct {
	Terms
	Filters []string
	// Scales has that of each of the Sums, which are integers or DECIMALs.
	Scales map[string]int
	// Reads are the attribute numbers of the columns in all these.
	Reads []int16
	// Distinct is set if a key is there for its values to be counted.
	Distinct bool
	Join     *Join
}

// Terms are the expressions that a summary groups by and aggregates.
type Terms struct {
	// Counts are counted where they are not NULL. Each of Sums, Least and Greatest is among them.
	Keys, Counts, Sums, Least, Greatest []string
}

// Join is a summary's second table. The conditions that join it are among the Filters.
type Join struct {
	OID   uint32
	Reads []int16
	// Links are the pairs of columns that must be equal: one of the first table, and one of this.
	Links [][2]int16
}

// JoinedColumns is added to the number of each of a second table's columns. PostgreSQL's end at 1,600.
const JoinedColumns = 2000

// Plan is a definition's recipe for each leaf that is copied, or why it has none.
type Plan struct {
	Recipes map[uint32]Recipe
	Problem string
}

// Planner binds definitions to the source's present catalog. An error means that it could not ask.
type Planner func(ctx context.Context, definitions []Definition, tables map[uint32]Table) ([]Plan, error)

// Role is what a summary does with an expression.
type Role string

// The roles. A count is a BIGINT, and a sum a DECIMAL of MaxPrecision.
const (
	AsKey      Role = "k"
	AsFilter   Role = "f"
	AsCount    Role = "n"
	AsSum      Role = "s"
	AsLeast    Role = "l"
	AsGreatest Role = "g"
)

// GroupRows is the column that counts a group's rows.
const GroupRows = "n"

// Term names an expression in a role. Except for a filter, that is its column in the summary.
func Term(role Role, sql string) string {
	digest := sha256.Sum256([]byte(sql))
	return string(role) + hex.EncodeToString(digest[:16])
}

// Occurrences follows the name of a least or greatest value, to name the count of the rows that have it. That count
// may be too low, never too high. At zero or less, the value may have been deleted, and the next is not known.
const Occurrences = "n"

// Regroup adds up a summary's rows by some of its keys. It leaves out the groups that have been emptied, and
// makes an aggregate NULL when its last value has gone. from may end in a WHERE.
func (t Terms) Regroup(from string) string {
	return t.merge(from, func(of, aggregate string) string {
		return fmt.Sprintf("CASE WHEN sum(%s) > 0 THEN %s END", Term(AsCount, of), aggregate)
	}) + fmt.Sprintf(" HAVING sum(%s) > 0", GroupRows)
}

// Net adds up changes by their keys.
func (t Terms) Net(from string) string {
	return t.merge(from, func(_, aggregate string) string { return aggregate }) + " HAVING count(*) > 0"
}

func (t Terms) merge(from string, guard func(of, aggregate string) string) string {
	var by, atExtremes []string
	for _, sql := range t.Keys {
		by = append(by, Term(AsKey, sql))
	}
	total := func(name string) string { return fmt.Sprintf("CAST(sum(%s) AS BIGINT) AS %[1]s", name) }
	items := append(slices.Clone(by), total(GroupRows))
	for _, sql := range t.Counts {
		items = append(items, total(Term(AsCount, sql)))
	}
	aggregate := func(function string, role Role, sql string) (name string) {
		name = Term(role, sql)
		items = append(items, guard(sql, function+"("+name+")")+" AS "+name)
		return name
	}
	for _, sql := range t.Sums {
		aggregate("sum", AsSum, sql)
	}
	extreme := func(function string, role Role, list []string) {
		for _, sql := range list {
			name := aggregate(function, role, sql)
			items = append(items, total(name+Occurrences))
			atExtremes = append(atExtremes, fmt.Sprintf("CASE WHEN %s = %s(%[1]s) OVER w THEN %[3]s ELSE 0 END AS %[3]s", name, function, name+Occurrences))
		}
	}
	extreme("min", AsLeast, t.Least)
	extreme("max", AsGreatest, t.Greatest)
	keys := strings.Join(by, ", ")
	if atExtremes != nil {
		partition := ""
		if by != nil {
			partition = "PARTITION BY " + keys
		}
		from = fmt.Sprintf("(SELECT * REPLACE (%s) FROM %s WINDOW w AS (%s))", strings.Join(atExtremes, ", "), from, partition)
	}
	return fmt.Sprintf("SELECT %s FROM %s GROUP BY (%s)", strings.Join(items, ", "), from, keys)
}

// Summary is a summary of one leaf table that agrees with a snapshot's rows.
type Summary struct {
	Name string
	// Relation is its identifier in DuckDB. A group may have several rows there, some of them negative: see Regroup.
	Relation string
	// Rows has the same columns for each of the table's own rows, beside those that they are computed from.
	Rows string
	// Joined is the second table, if there is one.
	Joined           uint32 `cbor:",omitempty"`
	Columns, Filters []string
	// Groups is roughly its size.
	Groups int64
}

// SummaryState is a summary's state in accel.mqts.
type SummaryState string

// The states.
const (
	SummaryReady    SummaryState = "ready"
	SummaryBuilding SummaryState = "building"
	SummaryRetired  SummaryState = "retired"
)

// SummaryStatus is a summary's row in accel.mqts.
type SummaryStatus struct {
	Definition
	State        SummaryState
	Reason       string
	Groups, Uses int64
	LastUsed     time.Time
	// Upkeep is the time spent on building and folding it.
	Upkeep time.Duration
}
