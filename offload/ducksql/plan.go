package ducksql

import (
	"fmt"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// Plan is a query ready to run.
type Plan struct {
	SQL string
	// Columns are the result's types, each held in the DuckDB type of its Kind, or a DECIMAL.
	Columns []*tree.Type
	// Fragments are what Trino runs first.
	Fragments []replica.Fragment
	// Asks are numbered as the ask_ calls in SQL.
	Asks []Ask
	// Shipments are the asks that may be large.
	Shipments []Shipment
	// Sort, if set, is still to be applied.
	Sort *LateSort
	// CanFail is false when no value can make the query raise an error.
	CanFail bool
	// Slices is set if it takes a slice of an array. In the binary format, that keeps the whole array's flag for NULLs.
	Slices bool
	// Confidential says that the query reads what the client's role may not. The bounds of those values have shaped
	// the plan, so the client may see none of it.
	Confidential bool
}

// Describe gives the lines of EXPLAIN ACCELERATION.
func (p *Plan) Describe() []string {
	if p.Confidential {
		const hidden = ": not shown, since the query reads rows or columns that this role may not"
		if p.Fragments != nil {
			return []string{"Trino" + hidden, "DuckDB" + hidden}
		}
		return []string{"DuckDB" + hidden}
	}
	var lines []string
	for _, f := range p.Fragments {
		lines = append(lines, fmt.Sprintf("Trino, for %s: %s", f.Name, f.SQL))
	}
	lines = append(lines, "DuckDB: "+p.SQL)
	for i, ask := range p.Asks {
		lines = append(lines, fmt.Sprintf("PostgreSQL, for ask %d: SELECT %s", i, ask.SQL))
	}
	if p.Sort != nil {
		for _, key := range p.Sort.Keys {
			if key.Order != "" && key.Collation == nil {
				lines = append(lines, "PostgreSQL, for the order: ORDER BY "+key.Order+key.Direction)
			}
		}
	}
	if len(lines) == len(p.Fragments)+1 {
		lines = append(lines, "PostgreSQL: nothing is left to compute")
	}
	return lines
}

// Ask is an expression that PostgreSQL evaluates for DuckDB, over the columns a1, a2 and so on.
type Ask struct {
	SQL    string
	Args   []*tree.Type
	Result *tree.Type
}
