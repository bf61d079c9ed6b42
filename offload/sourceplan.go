package offload

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

var (
	planNode = regexp.MustCompile(`^( *)(.*)  \(cost=[\d.]+\.\.([\d.]+) rows=(\d+) width=(\d+)\)`)
	reducing = regexp.MustCompile(`Aggregate|Group|Unique|SetOp|WindowAgg|Function Scan|ProjectSet`)
)

// sourcePlan is the lines of an EXPLAIN.
type sourcePlan []string

// step is one of them.
type step struct {
	depth             int
	name              string
	cost, rows, width float64
}

func parseStep(line string) (step, bool) {
	match := planNode.FindStringSubmatch(line)
	if match == nil {
		return step{}, false
	}
	number := func(i int) float64 {
		n, _ := strconv.ParseFloat(match[i], 64)
		return n
	}
	return step{len(match[1]), match[2], number(3), number(4), number(5)}, true
}

// planOnSource turns off JIT meanwhile. EXPLAIN would generate the code, and load LLVM for that: 30 ms in a new backend.
func (x *execution) planOnSource() (plan sourcePlan, _ error) {
	requests := []wire.Request{{SQL: "EXPLAIN (COSTS) " + x.sql, Params: x.call.Params}}
	if x.probe.jit {
		set := func(to string) wire.Request {
			return wire.Request{SQL: "SELECT pg_catalog.set_config('jit', '" + to + "', true)", Keep: true}
		}
		requests = []wire.Request{set("off"), requests[0], set("on")}
	}
	batches, err := x.source.backend.Exec(requests...)
	if err != nil {
		return nil, err
	}
	for row := range batches[len(batches)/2].All() {
		plan = append(plan, string(row[0]))
	}
	return plan, nil
}

// reach is about how many of a table's rows outlive the filters and joins below the first grouping or limit.
func (p sourcePlan) reach(t *tree.Table) (total float64) {
	var above []step
	for _, line := range p {
		s, ok := parseStep(line)
		if !ok {
			continue
		}
		for len(above) > 0 && above[len(above)-1].depth >= s.depth {
			above = above[:len(above)-1]
		}
		above = append(above, s)
		if !scans(s, t) {
			continue
		}
		rows := s.rows
		for i := len(above) - 1; i >= 0 && !reducing.MatchString(above[i].name) && !strings.HasSuffix(above[i].name, "Limit"); i-- {
			rows = min(rows, above[i].rows)
		}
		total += rows
	}
	return total
}

func scans(s step, t *tree.Table) bool {
	_, target, _ := strings.Cut(s.name, " on ")
	name, _, _ := strings.Cut(target, " ")
	return slices.ContainsFunc(t.Leaves, func(leaf tree.Leaf) bool { return strings.HasSuffix(leaf.Name, "."+strings.Trim(name, `"`)) })
}
