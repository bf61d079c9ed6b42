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
	// SQL groups one table. Its names are qualified, and it is read under TimeZone.
	SQL, TimeZone string
	// Written is the query as its author gave it.
	Written string `json:",omitempty" cbor:",omitempty"`
}

// SummaryNote is a summary in a Command. SQL is empty where the name is enough.
type SummaryNote struct {
	Definition
	Queries int64
}

// Recipe is a definition as it applies to one leaf table: DuckDB expressions over that table's columns.
//
// A query may use a summary only for expressions that it prints to the very same text. So whatever changes an
// expression's meaning, be it a time zone, DDL or a column's bounds, can at worst leave the summary unused.
type Recipe struct {
	Keys, Filters []string
	// Counts are counted where they are not NULL. Each of Sums is among them.
	Counts []string
	Sums   []Sum
	// Reads are the attribute numbers of the columns in all these.
	Reads []int16
}

// Sum is an integer or a DECIMAL that is added up.
type Sum struct {
	SQL   string
	Scale int
}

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
	AsKey    Role = "k"
	AsFilter Role = "f"
	AsCount  Role = "n"
	AsSum    Role = "s"
)

// GroupRows is the column that counts a group's rows.
const GroupRows = "n"

// Term names an expression in a role. Except for a filter, that is its column in the summary.
func Term(role Role, sql string) string {
	digest := sha256.Sum256([]byte(sql))
	return string(role) + hex.EncodeToString(digest[:16])
}

// Regroup adds up a summary's rows by some of its keys. It leaves out the groups that have been emptied, and
// makes a sum NULL when its last value has gone. All three lists are of expressions, and from may end in a WHERE.
func Regroup(keys, counts, sums []string, from string) string {
	var by []string
	for _, sql := range keys {
		by = append(by, Term(AsKey, sql))
	}
	items := append(slices.Clone(by), fmt.Sprintf("CAST(sum(%s) AS BIGINT) AS %[1]s", GroupRows))
	for _, sql := range counts {
		items = append(items, fmt.Sprintf("CAST(sum(%s) AS BIGINT) AS %[1]s", Term(AsCount, sql)))
	}
	for _, sql := range sums {
		items = append(items, fmt.Sprintf("CASE WHEN sum(%s) > 0 THEN sum(%s) END AS %[2]s", Term(AsCount, sql), Term(AsSum, sql)))
	}
	return fmt.Sprintf("SELECT %s FROM %s GROUP BY (%s) HAVING sum(%s) > 0", strings.Join(items, ", "), from, strings.Join(by, ", "), GroupRows)
}

// Summary is a summary of one leaf table that agrees with a snapshot's rows.
type Summary struct {
	Name string
	// Relation is its identifier in DuckDB. A group may have several rows there, some of them negative: see Regroup.
	Relation         string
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
