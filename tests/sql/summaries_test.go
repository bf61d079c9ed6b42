package sql

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
)

// TestGeneratedSummaries summarizes random expressions of edge values, moves the rows through the log, and
// compares the same and a coarser grouping. QUERIES and SEED make it longer and different.
func TestGeneratedSummaries(t *testing.T) {
	pair := serve(t, "edges.sql").Pair(t)
	count, created, used := setting("QUERIES", 50), 0, 0
	for n := range count {
		random := rand.New(rand.NewPCG(uint64(setting("SEED", 1)), uint64(n)))
		draw := func(symbol string) string { return generate(random, symbol, 1+n%2).String() }
		pair.Both(t, "SET timezone = "+[]string{"'UTC'", "'Australia/Lord_Howe'"}[n/10%2])
		table, key := draw("table"), draw("exact")
		sums := "count(*), " + []string{"sum(" + draw("num") + ")", "avg(" + draw("num") + ")", "avg(" + draw("int") + ")", "count(" + draw("any") + ")",
			"sum(" + draw("int") + ") FILTER (WHERE " + draw("bool") + ")"}[n%5]
		fine := fmt.Sprintf("SELECT %s, b, %s FROM %s x GROUP BY 1, 2 ORDER BY 1, 2", key, sums, table)
		if refusal := e2e.Ask(t, pair.Proxy, 0, "CALL accel.create_mqt('s', $1)", fine).Error; refusal != "" {
			require.NotRegexp(t, "Error:|internal error", refusal, fine)
			continue
		}
		created++
		e2e.Ask(t, pair.Source, 0, fmt.Sprintf("UPDATE %s SET b = NOT b, g = (g + 1) %% 4 WHERE id %% 3 = %d", table, n%3))
		for _, query := range []string{fine, fmt.Sprintf("SELECT %s FROM %s x WHERE b", sums, table)} {
			o := try(t, pair, int16(n%2), query)
			require.False(t, o.wrong(), "%s\n%s", query, o)
			explained := e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION "+query)
			for _, row := range explained.Rows {
				if o.accelerated() && strings.HasPrefix(*row[0], "Materialized query table") {
					used++
				}
			}
		}
		require.Empty(t, e2e.Ask(t, pair.Proxy, 0, "CALL accel.drop_mqt('s')").Error)
	}
	t.Logf("%d definitions, %d accepted; %d of their %d queries used them", count, created, used, 2*created)
	require.Greater(t, created, count/4)
	require.Greater(t, used, 2*created*8/10)
}
