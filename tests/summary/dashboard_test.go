package summary

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// usesOf counts the queries that a summary has answered. EXPLAIN cannot tell of a value that is found to be lost.
func (r *rig) usesOf(name string) int {
	return pgtest.Value[int](r, r.pair.Proxy, "SELECT uses::int FROM accel.mqts WHERE name = $1", name)
}

func TestLostExtremes(t *testing.T) {
	t.Parallel()
	r := serve(t, accounts)
	const widest = "SELECT branch, min(balance), max(id) FROM accounts WHERE branch <> 4 GROUP BY 1 ORDER BY 1"
	r.create("b", "SELECT branch, min(balance), max(id) FROM accounts GROUP BY 1")
	served := func() bool {
		before := r.usesOf("b")
		r.pair.Accelerated(t, widest)
		return r.usesOf("b") == before+2
	}
	for _, harmless := range []string{
		"UPDATE accounts SET spare = 'x' WHERE id IN (1, 6000)", "DELETE FROM accounts WHERE id IN (4, 3000)", "INSERT INTO accounts VALUES (7000, 1, -1)",
	} {
		r.write(harmless)
		require.True(t, served(), harmless)
	}
	for _, loss := range []string{"DELETE FROM accounts WHERE id = 6000", "UPDATE accounts SET balance = 500 WHERE id = 2"} {
		r.write(loss)
		require.False(t, served(), loss)
		r.proxy.Await(t, "the summary is built again", served)
	}
}

func TestAutomaticDashboard(t *testing.T) {
	t.Parallel()
	r := serve(t, `CREATE TABLE orders AS SELECT i AS id, i % 3 AS tenant, i % 40 AS buyer, now() - i * interval '20 s' AS at, i % 1000 / 10.0 AS total, 'x' || i % 2 AS note
			FROM generate_series(1, 110000) i;
		CREATE TABLE items AS SELECT i AS id, 1 + i % 110000 AS order_id, i % 5 AS kind, i % 7 AS qty FROM generate_series(1, 120000) i;
		ALTER TABLE orders ADD PRIMARY KEY (id); ALTER TABLE items ADD PRIMARY KEY (id); ANALYZE;
		CREATE ROLE dashboard_tenant; GRANT SELECT ON orders TO dashboard_tenant;
		ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON orders USING (tenant = current_setting('app.tenant')::int)`)
	// The two sessions' now() would differ.
	since := fmt.Sprintf("'%s'", pgtest.Value[string](t, r.pair.Source, "SELECT (now() - interval '7 days')::text"))
	board := []string{
		"SELECT tenant, min(total), max(at), sum(total) FROM orders WHERE at > " + since + " GROUP BY 1 ORDER BY 1",
		"SELECT note, count(DISTINCT buyer) FROM orders GROUP BY 1 ORDER BY 1",
		"SELECT kind, tenant, sum(qty * total) FROM orders JOIN items ON orders.id = order_id WHERE at >= " + since + " GROUP BY 1, 2 ORDER BY 1, 2",
	}
	for _, sql := range board {
		r.recur(sql)
	}
	names := make([]string, len(board))
	for i, sql := range board {
		names[i] = r.comesToUse("auto_", sql)
	}
	r.write("UPDATE orders SET tenant = 5, buyer = 77 WHERE id % 5000 = 7; DELETE FROM items WHERE id % 3000 = 7; INSERT INTO items VALUES (0, 7, 9, 9)")
	for i, sql := range board {
		r.uses(names[i], sql)
	}
	require.Equal(t, names[0], r.summaryOf("SELECT sum(total) FROM orders WHERE at > now() - interval '3 days' AND at <= now()"))

	t.Log("a tenant's query gets a summary, but not over an expression that could fail on the rows of others")
	r.pair.Both(t, "SET ROLE dashboard_tenant; SET app.tenant = 1")
	r.recur("SELECT sum(1000 / (id - 3)) FROM orders")
	const mine = "SELECT buyer, sum(total * 2) FROM orders WHERE note = 'x1' GROUP BY 1 ORDER BY 1"
	r.recur(mine)
	name := r.comesToUse("auto_", mine)
	r.pair.Both(t, "SET app.tenant = 5")
	r.uses(name, mine)
	r.pair.Both(t, "SET app.tenant = 9")
	require.Empty(t, e2e.Ask(t, r.pair.Proxy, 0, mine).Rows)
	r.pair.Both(t, "RESET ROLE")
	require.Zero(t, pgtest.Value[int](t, r.pair.Proxy, "SELECT count(*)::int FROM accel.mqts WHERE query LIKE '%1000%'"))
}
