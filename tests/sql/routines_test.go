package sql

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

func TestUsersFunctions(t *testing.T) {
	proxy := serve(t, "routines-data.sql")
	pair := proxy.Pair(t)
	pair.Both(t, "SET ROLE visitor")
	play(t, pair, "routines.sql")
	t.Run("roles in turn", func(t *testing.T) {
		for _, role := range []string{"seller", "visitor"} {
			pair.Both(t, "SET ROLE "+role)
			pair.Accelerated(t, "SELECT sum(id) FROM sales WHERE has_key(shop)")
		}
	})
	t.Run("benefit", func(t *testing.T) { slowCalls(t, proxy.Pair(t)) })
	t.Run("changes", func(t *testing.T) { functionChanges(t, pair) })
}

// slowCalls have the planner's cost of a look-up.
func slowCalls(t *testing.T, pair e2e.Pair) {
	asAdmin(t, pair, `CREATE FUNCTION heavy() RETURNS TABLE (n int8) LANGUAGE sql AS
		'SELECT count(*) FROM sales a, sales b, sales c, sales d WHERE a.net + b.net > c.net + d.net AND d.id < 12'`)
	pair.Both(t, "RESET accel.min_cost")
	const sql = "SELECT * FROM heavy()"
	want := e2e.Ask(t, pair.Proxy, 0, sql)
	requireReason(t, "no_gain", e2e.Route(t, pair.Proxy))
	require.Contains(t, text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION "+sql)), "Route: accelerator")
	require.Equal(t, want, e2e.Ask(t, pair.Proxy, 0, sql))
}

// functionChanges repeats one text, so that its tree is cached when each thing that it rests on changes.
func functionChanges(t *testing.T, pair e2e.Pair) {
	asAdmin(t, pair, `SET LOCAL ROLE seller;
		CREATE FUNCTION rate(n numeric DEFAULT 2) RETURNS numeric LANGUAGE sql AS 'SELECT coalesce(n, 1)';
		CREATE FUNCTION report() RETURNS TABLE (who text, total numeric) LANGUAGE sql AS
			'SELECT current_user, sum(rate(net) * rate()) FROM sales, shops WHERE sales.id = shops.id + 8 OR sales.id = 1'`)
	const sql = "SELECT who || total FROM public.report()"
	var last string
	for _, change := range []string{
		"SET ROLE visitor", "SET ROLE seller", "SET ROLE visitor",
		"ALTER FUNCTION rate STRICT",
		"CREATE OR REPLACE FUNCTION rate(n numeric DEFAULT 3) RETURNS numeric LANGUAGE sql AS 'SELECT coalesce(n, 1)'",
		"REVOKE EXECUTE ON FUNCTION rate FROM PUBLIC", "GRANT EXECUTE ON FUNCTION rate TO visitor",
		"REVOKE EXECUTE ON FUNCTION report FROM PUBLIC", "GRANT EXECUTE ON FUNCTION report TO PUBLIC",
		"REVOKE EXECUTE ON FUNCTION sum(numeric) FROM PUBLIC", "GRANT EXECUTE ON FUNCTION sum(numeric) TO PUBLIC",
		"REVOKE SELECT ON sales FROM visitor", "ALTER FUNCTION report SECURITY DEFINER", "REVOKE SELECT ON sales FROM seller",
		"GRANT SELECT ON sales TO seller", "ALTER FUNCTION report OWNER TO visitor", "GRANT SELECT ON sales TO visitor",
		"SET search_path = other, public", "REVOKE USAGE ON SCHEMA other FROM PUBLIC", "GRANT USAGE ON SCHEMA other TO PUBLIC",
		"ALTER FUNCTION public.report SET search_path = public", "ALTER FUNCTION public.report RESET search_path",
		"CREATE FUNCTION other.rate(int) RETURNS numeric LANGUAGE sql RETURN 100 + $1; DISCARD PLANS", "SET search_path = public",
		"ALTER TABLE shops RENAME name TO net", "ALTER TABLE shops RENAME net TO name",
		"SET search_path = public; CREATE TEMP VIEW sales AS SELECT * FROM public.sales WHERE id > 1",
	} {
		if strings.HasPrefix(change, "SET") {
			pair.Both(t, change)
		} else {
			asAdmin(t, pair, change)
		}
		o := settled(t, pair, sql)
		require.True(t, o.same(), "%s: %s", change, o)
		now := o.want.Error
		if now == "" {
			now = text(t, o.want)
			require.Equal(t, "accelerator", o.route, change)
		}
		require.NotEqual(t, last, now, "%s changes nothing", change)
		last = now
	}
}

func TestVirtualColumns(t *testing.T) {
	db := pgtest.New(t)
	// Before 18 the columns are stored, and the same must hold.
	kind := "STORED"
	if pgtest.Value[bool](t, db.Connect(t), "SELECT current_setting('server_version_num')::int >= 180000") {
		kind = "VIRTUAL"
	}
	db.Exec(t, strings.ReplaceAll(`CREATE ROLE virtual_reader;
		CREATE TABLE items (id int PRIMARY KEY, qty int, price numeric(6, 2), name text,
			total numeric(8, 1) GENERATED ALWAYS AS (qty * price) @, each int GENERATED ALWAYS AS (price) @,
			short varchar(4) COLLATE "C" GENERATED ALWAYS AS (coalesce(left(name, 3), 'none')) @,
			title text GENERATED ALWAYS AS (left(initcap(name), 1)) @, one int GENERATED ALWAYS AS (1) @) PARTITION BY HASH (id);
		CREATE TABLE items_0 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE items_1 PARTITION OF items FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO items SELECT i, nullif(i % 4, 3), i / 7.0, (ARRAY['apple', 'Berry'])[i % 3] FROM generate_series(1, 30) i;
		ALTER TABLE items ENABLE ROW LEVEL SECURITY;
		CREATE POLICY cheap ON items USING (total < 3);
		GRANT SELECT (id, total, title) ON items TO virtual_reader`, "@", kind))
	pair := serveSecured(t, db).Pair(t)
	pair.Accelerated(t, "SELECT *, to_json(items) FROM items ORDER BY short, id")
	pair.Accelerated(t, "SELECT title, sum(total), sum(each) FROM items_1 WHERE total > 1 GROUP BY 1 ORDER BY 1")
	pair.Accelerated(t, "SELECT a.id, b.short, b.one FROM items a LEFT JOIN items b ON b.id = a.id * 2 ORDER BY 1")
	pair.Both(t, "SET ROLE virtual_reader")
	pair.Accelerated(t, "SELECT count(*), sum(total) FROM items")
	if route := pair.Same(t, "SELECT count(DISTINCT title) FROM items"); kind == "VIRTUAL" {
		// The backend would be sent the names.
		requireReason(t, "unsupported_expression", route)
	}
}
