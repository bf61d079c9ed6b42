package summary

import (
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

func summarized(t *testing.T, zone string) *rig {
	r := serve(t, file(t, "schema.sql"))
	r.pair.Both(t, "SET TimeZone = '"+zone+"'")
	for _, d := range queries(t, "definitions.sql") {
		r.create(d.Name, d.SQL)
	}
	return r
}

func TestRewriting(t *testing.T) {
	r := summarized(t, "America/New_York")
	for _, change := range []string{
		"",
		// The greatest scale goes, a group is emptied, and another is left with only NULLs.
		`DELETE FROM sales WHERE scale(amount) = 5 OR shop = 2; UPDATE sales SET qty = NULL, amount = NULL WHERE shop = 1;
		UPDATE sales SET shop = 9, sold = sold + interval '5 days', id = -id, amount = 1.10 WHERE id % 10 = 0`,
		"DELETE FROM sales",
	} {
		r.write(change)
		for _, q := range queries(t, "queries.sql") {
			r.uses(q.Name, q.SQL)
		}
	}
	require.Equal(t, int64(6), pgtest.Value[int64](t, r.pair.Proxy, "SELECT uses FROM accel.mqts WHERE name = 'total'"))

	t.Run("parameters", func(t *testing.T) {
		r.write("INSERT INTO sales (id, shop, price) VALUES (1, 3, 2.5), (2, 4, 1)")
		before := pgtest.Value[int64](t, r.pair.Proxy, "SELECT uses FROM accel.mqts WHERE name = 'by_shop'")
		r.pair.Accelerated(t, "SELECT avg(price) FROM sales WHERE shop = $1", "3")
		require.Equal(t, before+2, pgtest.Value[int64](t, r.pair.Proxy, "SELECT uses FROM accel.mqts WHERE name = 'by_shop'"))
	})
}

func TestTimeZones(t *testing.T) {
	r := serve(t, `CREATE TABLE ticks AS SELECT timestamptz '2010-11-05 00:00:30+00' + i * interval '30 min' AS at FROM generate_series(0, 200) i;
		ALTER TABLE ticks REPLICA IDENTITY FULL`)
	const daily = "SELECT date_trunc('day', at), count(*) FROM ticks GROUP BY 1 ORDER BY 1"
	for _, zone := range []string{"UTC", "America/St_Johns"} {
		r.pair.Both(t, "SET TimeZone = '"+zone+"'")
		r.uses("none", daily)
		r.create(zone, daily)
		r.uses(zone, daily)
	}
	// That night, the clock went back from 00:01 to 23:01.
	r.uses("none", "SELECT count(*) FROM ticks WHERE at >= '2010-11-07'")
	r.uses("America/St_Johns", "SELECT count(*) FROM ticks WHERE at >= '2010-11-08'")
}

func TestAccess(t *testing.T) {
	r := summarized(t, "UTC")
	role := r.proxy.DB.Name + "_reader"
	r.write("CREATE ROLE " + role + "; GRANT SELECT (shop, qty) ON sales TO " + role + "; GRANT SELECT ON web_sales TO " + role)
	r.proxy.Await(t, "the grants are followed", func() bool { return r.summaryOf("SELECT sum(qty) FROM sales") != "none" })
	r.pair.Both(t, "SET ROLE "+role)
	r.uses("by_shop", "SELECT shop, sum(qty) FROM sales GROUP BY 1 ORDER BY 1")
	r.uses("none", "SELECT shop, sum(total) FROM web_sales GROUP BY 1 ORDER BY 1")
	require.Contains(t, e2e.Ask(t, r.pair.Proxy, 0, "SELECT shop, sum(price) FROM sales GROUP BY 1").Error, "42501")
	require.ErrorContains(t, r.tryCreate("mine", "SELECT count(*) FROM sales"), "42501")
	require.Empty(t, e2e.Ask(t, r.pair.Proxy, 0, "SELECT * FROM accel.mqts").Rows)
}

func TestRefusedDefinitions(t *testing.T) {
	r := serve(t, file(t, "schema.sql"), "CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN 2 * $1; END LOOP; END'")
	r.create("taken", "SELECT count(*) FROM sales")
	r.create("taken", "select COUNT(*) from public.sales;")
	for sql, message := range map[string]string{
		"SELECT shop, stddev(qty) FROM sales GROUP BY 1":                              "only count, sum, avg, min and max",
		"SELECT max(note) FROM sales":                                                 "min or max of text",
		"SELECT sum(weight) FROM sales":                                               "sum of float8 would not stay exact",
		"SELECT weight, count(*) FROM sales GROUP BY 1":                               "key 1 is a float",
		"SELECT twice(shop), count(*) FROM sales GROUP BY 1":                          "from the row alone",
		"SELECT count(*) FROM sales WHERE sold > now()":                               "from the row alone",
		"SELECT sum(price / 3) FROM sales":                                            "38 digits",
		"SELECT region, count(*) FROM sales JOIN shops ON shop < shops.id GROUP BY 1": "on equal columns",
		"SELECT count(*) FROM sales a JOIN sales b USING (id)":                        "different ones",
		"SELECT count(*) FROM sales, shops, lines":                                    "one table or two",
		"SELECT * FROM sales":                                                         "must group",
		"SELECT sum(1 / qty) FROM sales":                                              "fails for some row",
		"DELETE FROM sales":                                                           "one SELECT",
		"SELECT count(*) FROM sales; DELETE FROM sales":                               "one SELECT",
		"SELEC 1":                      "42601",
		"SELECT count(*) FROM nowhere": "42P01",
		"WITH gone AS (DELETE FROM sales RETURNING shop) SELECT count(*) FROM gone":           "cannot define",
		"SELECT shop, count(*) FROM sales WHERE shop IN (SELECT 1 UNION SELECT 2) GROUP BY 1": "cannot define",
	} {
		require.ErrorContains(t, r.tryCreate("bad", sql), message, sql)
	}
	require.ErrorContains(t, r.tryCreate("taken", "SELECT sum(qty) FROM sales"), "another definition")
	require.ErrorContains(t, r.tryCreate("auto_mine", "SELECT sum(qty) FROM sales"), "42602")
	require.Contains(t, e2e.Ask(t, r.pair.Proxy, 0, "CALL accel.drop_mqt('bad')").Error, "42704")
	require.Equal(t, "taken", pgtest.Value[string](t, r.pair.Proxy, "SELECT string_agg(name, ',') FROM accel.mqts"))
	r.uses("taken", "SELECT count(*) FROM sales")
}
