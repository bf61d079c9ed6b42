package sql

import (
	"math/rand/v2"
	"strings"
	"testing"

	"accelproxy/internal/testkit/e2e"

	"github.com/stretchr/testify/require"
)

// wrong reports a difference that PostgreSQL does not leave open. It leaves open whether a value that a plan
// can do without raises its error; TestFunctionTable covers the errors of those that it cannot.
func (o outcome) wrong() bool {
	skipped := strings.HasPrefix(o.want.Error, "22") && o.got.Error == "" && o.accelerated()
	unplanned := o.invalid() && o.got.Error == ""
	return !o.same() && !skipped && !unplanned || o.broken()
}

// TestGeneratedQueries compares random typed queries. QUERIES and SEED make it longer and different.
func TestGeneratedQueries(t *testing.T) {
	compareGenerated(t, serve(t, "edges.sql"), "query", 500, asItIs)
}

// TestGeneratedPlans compares random nests of joins, set operations, groupings and limits.
func TestGeneratedPlans(t *testing.T) {
	compareGenerated(t, serve(t, "plans.sql"), "plan", 300, asItIs)
}

// TestGeneratedStars compares random reports on a join of many rows to few, where work moves below the join.
func TestGeneratedStars(t *testing.T) {
	compareGenerated(t, serve(t, "edges.sql"), "star", 200, asItIs)
}

func asItIs(sql string) string { return sql }

// compareGenerated sends two queries in three through wrap.
func compareGenerated(t *testing.T, proxy *e2e.Proxy, symbol string, queries int, wrap func(string) string) {
	pair := proxy.Pair(t)
	pair.Both(t, "SET jit = off")
	sessions := []string{
		"RESET timezone; RESET intervalstyle; RESET datestyle",
		"SET timezone = 'America/New_York'; SET intervalstyle = 'iso_8601'",
		"SET timezone = 'Australia/Lord_Howe'; SET intervalstyle = 'sql_standard'; SET datestyle = 'SQL, DMY'",
	}
	count, answered, accelerated, skipped, reasons := setting("QUERIES", queries), 0, 0, 0, map[string]int{}
	for n := range count {
		session, format := sessions[n/20%len(sessions)], int16(n%2)
		if n%20 == 0 {
			pair.Both(t, sessions[0]+"; "+session)
		}
		query := generate(rand.New(rand.NewPCG(uint64(setting("SEED", 1)), uint64(n))), symbol, 2+n%3)
		text := query.String
		if n%3 > 0 {
			text = func() string { return wrap(query.String()) }
		}
		o := try(t, pair, format, text())
		switch {
		case o.wrong():
			query.shrink(func() bool { return try(t, pair, format, text()).wrong() })
			t.Errorf("-- name: generated_%d (after %s)\n%s;\n\t%s", n, session, text(), try(t, pair, 0, text()))
		case !o.same():
			skipped++
		case o.want.Error != "":
		case o.accelerated():
			answered, accelerated = answered+1, accelerated+1
		default:
			answered++
			reasons[o.route]++
		}
	}
	t.Logf("%d queries, %d without an error on PostgreSQL, %d of those accelerated; %d skipped an error; on the source: %v",
		count, answered, accelerated, skipped, reasons)
	require.Greater(t, accelerated, answered*9/10)
}
