package offload

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"sync"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

const explainPrefix = "EXPLAIN (FORMAT JSON) "

func explainRequest(sql string, params []wire.Param) wire.Request {
	return wire.Request{SQL: explainPrefix + sql, Params: params}
}

// sourcePlan is the JSON of an EXPLAIN.
type sourcePlan struct {
	text string
	top  planNode
	// root decodes all of it, which few queries need.
	root func() planNode
}

func newSourcePlan(text string) sourcePlan {
	return sourcePlan{text, readTop(text), sync.OnceValue(func() planNode {
		var statements []struct{ Plan planNode }
		if json.Unmarshal([]byte(text), &statements) != nil || len(statements) == 0 {
			return planNode{}
		}
		return statements[0].Plan
	})}
}

func (p sourcePlan) has(part string) bool { return strings.Contains(p.text, part) }

// planNode is a node of it.
type planNode struct {
	Type     string  `json:"Node Type"`
	Relation string  `json:"Relation Name"`
	Cost     float64 `json:"Total Cost"`
	Rows     float64 `json:"Plan Rows"`
	Width    float64 `json:"Plan Width"`
	// Role is what it is to its parent.
	Role  string   `json:"Parent Relationship"`
	Keys  []string `json:"Group Key"`
	Plans []planNode
}

// readTop reads only as far as the top node's figures, which is all that most queries need.
func readTop(text string) (n planNode) {
	figures := map[json.Token]*float64{"Total Cost": &n.Cost, "Plan Rows": &n.Rows, "Plan Width": &n.Width}
	for decoder := json.NewDecoder(strings.NewReader(text)); len(figures) > 0; {
		key, err := decoder.Token()
		if err != nil {
			break
		}
		// A table's name may look like a key, but no number follows it.
		if figure := figures[key]; figure != nil && decoder.Decode(figure) == nil {
			delete(figures, key)
		}
	}
	return n
}

// size is Large for a result that DuckDB sorts faster than the proxy does, for all its longer plan.
func (p sourcePlan) size() tree.Size {
	const largeRows = 8000
	if p.top.Rows < largeRows || p.root().groupsByExpression() {
		return tree.Small
	}
	return tree.Large
}

// groupsByExpression reports a grouping whose size the planner can only guess.
func (n planNode) groupsByExpression() bool {
	return strings.Contains(strings.Join(n.Keys, ""), "(") || slices.ContainsFunc(n.Plans, planNode.groupsByExpression)
}

// hidesWork reports a plan that has functions where a query has tables. The planner does not count what they read.
func (p sourcePlan) hidesWork() bool {
	return p.has(`"Function Scan"`) || p.has(`"ProjectSet"`) || !p.has(`"Relation Name"`)
}

// reduces says that the node's rows bear little relation to those of its input.
func (n planNode) reduces() bool {
	return slices.Contains([]string{"Aggregate", "Group", "Unique", "SetOp", "WindowAgg", "Function Scan", "ProjectSet"}, n.Type)
}

func (n planNode) reducesAnywhere() bool {
	return n.reduces() || slices.ContainsFunc(n.Plans, planNode.reducesAnywhere)
}

// scanCost is that of reading the tables once.
func (n planNode) scanCost() (cost float64) {
	if n.Relation != "" {
		return n.Cost
	}
	for _, input := range n.Plans {
		cost += input.scanCost()
	}
	return cost
}

func named(relation string) func(tree.Leaf) bool {
	return func(leaf tree.Leaf) bool { return strings.HasSuffix(leaf.Name, "."+relation) }
}

// reach is about how many of a table's rows outlive the filters and joins below the first grouping or limit.
// The nodes above let through at most so many.
func (n planNode) reach(t *tree.Table, most float64) (total float64) {
	if most = min(most, n.Rows); slices.ContainsFunc(t.Leaves, named(n.Relation)) {
		total = most
	}
	if n.reduces() || n.Type == "Limit" {
		most = math.Inf(1)
	}
	for _, input := range n.Plans {
		total += input.reach(t, most)
	}
	return total
}

// indexProbe is the first few rows of an index, fetched for each of so many outer rows at a total cost.
type indexProbe struct {
	relation    string
	loops, cost float64
}

// indexProbes finds the LATERAL joins and subqueries that PostgreSQL answers so.
func (n planNode) indexProbes() (found []indexProbe) {
	for _, input := range n.Plans {
		loops := n.Rows
		if input.Role == "Inner" {
			loops = n.Plans[slices.IndexFunc(n.Plans, func(p planNode) bool { return p.Role == "Outer" })].Rows
		}
		repeated := input.Role == "SubPlan" || input.Role == "Inner" && n.Type == "Nested Loop"
		if relation := input.firstOfIndex(false); repeated && relation != "" {
			found = append(found, indexProbe{relation, loops, loops * input.Cost})
		} else {
			found = append(found, input.indexProbes()...)
		}
	}
	return found
}

// firstOfIndex names the table, if the node is a limit over one index scan.
func (n planNode) firstOfIndex(limited bool) string {
	switch {
	case n.Relation != "" && limited && n.Type != "Seq Scan":
		return n.Relation
	case len(n.Plans) == 1:
		return n.Plans[0].firstOfIndex(limited || n.Type == "Limit")
	}
	return ""
}
