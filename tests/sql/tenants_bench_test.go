//go:build bench

package sql

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

var invoices = flag.Int("invoices", 5_000_000, "the rows of the tenants' table")

// invoicesSQL mixes ten tenants' rows over two years, with the index that such an application would have.
const invoicesSQL = `CREATE ROLE tenant_user;
CREATE TABLE invoices AS SELECT i AS id, (h % 10)::int AS tenant, (h % 1009 % 50)::int AS project, date '2024-01-01' + (i * 730 / @)::int AS day,
	(ARRAY['open', 'paid', 'paid', 'void'])[h % 1019 % 4 + 1] AS status, (h % 49999 * 0.01)::numeric(12, 2) AS net, 'note ' || h % 1000 AS note
FROM (SELECT i, i * 2654435761 % 4294967291 AS h FROM generate_series(1::int8, @) AS i) AS s;
ALTER TABLE invoices ADD PRIMARY KEY (id);
CREATE INDEX ON invoices (tenant, day);
CREATE TABLE projects AS SELECT i AS id, 'team ' || i % 7 AS team FROM generate_series(0, 49) AS i;
ALTER TABLE projects ADD PRIMARY KEY (id);
CREATE TABLE members (login int, tenant int, PRIMARY KEY (login, tenant));
INSERT INTO members SELECT i, i % 10 FROM generate_series(1, 1000) AS i;
GRANT SELECT ON invoices, projects, members TO tenant_user;
ALTER TABLE invoices ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON invoices USING (false);
CREATE FUNCTION login() RETURNS int STABLE LANGUAGE sql AS $$ SELECT current_setting('app.login')::int $$;
CREATE FUNCTION my_tenants() RETURNS int[] STABLE SECURITY DEFINER SET search_path = public LANGUAGE sql AS
	$$ SELECT array_agg(tenant) FROM members WHERE login = login() $$;
CREATE FUNCTION gross(net numeric) RETURNS numeric LANGUAGE sql AS $$ SELECT round(net * 1.19, 2) $$;
CREATE FUNCTION by_month(since date) RETURNS TABLE (month date, status text, total numeric) LANGUAGE sql AS
	$$ SELECT date_trunc('month', day)::date, status, sum(gross(net)) FROM invoices WHERE day >= since GROUP BY 1, 2 $$`

var tenantDashboard = []string{
	"SELECT count(*), sum(net), avg(net) FROM invoices WHERE status <> 'void'",
	"SELECT date_trunc('month', day)::date, sum(net) FROM invoices WHERE day >= '2024-07-01' GROUP BY 1 ORDER BY 1",
	"SELECT team, status, count(*), sum(net) FROM invoices JOIN projects p ON p.id = project GROUP BY 1, 2 ORDER BY 1, 2",
	"SELECT project, sum(net) FILTER (WHERE status = 'open') FROM invoices GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
	// This condition needs the barrier.
	"SELECT status, count(*) FROM invoices WHERE note LIKE '%7' AND day >= '2024-04-01' GROUP BY 1 ORDER BY 1",
}

// BenchmarkTenants leaves the proxy's settings at their defaults, and compares every reply with PostgreSQL's.
func BenchmarkTenants(b *testing.B) {
	db := pgtest.New(b)
	db.Exec(b, strings.ReplaceAll(invoicesSQL, "@", fmt.Sprint(*invoices)), "ALTER ROLE "+scratch.ServiceRole+" BYPASSRLS", "VACUUM ANALYZE", "CHECKPOINT")
	proxy := e2e.Start(b, db, "--tables", "*.*")
	proxy.WaitLong(b, 3)
	pair := e2e.Pair{Proxy: pgtest.Connect(b, proxy.URL), Source: db.Connect(b)}
	compare(b, pair, "function", "SELECT * FROM by_month('2024-03-01') ORDER BY 1, 2")
	pair.Both(b, "SET ROLE tenant_user; SET app.tenant = 3; SET app.login = 13")
	for _, policy := range [][2]string{
		{"setting", "tenant = current_setting('app.tenant')::int"},
		{"subquery", "tenant IN (SELECT tenant FROM members WHERE login = (SELECT login()))"},
		{"helper", "tenant = ANY ((SELECT my_tenants())::int[])"},
	} {
		db.Exec(b, "ALTER POLICY own ON invoices USING ("+policy[1]+")")
		compare(b, pair, policy[0], tenantDashboard...)
	}
}

// compare reports the sum of the queries' median times on each side.
func compare(b *testing.B, pair e2e.Pair, name string, queries ...string) {
	var onSource, onProxy time.Duration
	for _, sql := range queries {
		route := pair.Same(b, sql)
		median := func(conn *pgx.Conn) time.Duration {
			times := make([]time.Duration, 5)
			for i := range times {
				began := time.Now()
				require.Empty(b, e2e.Ask(b, conn, 0, sql).Error)
				times[i] = time.Since(began)
			}
			slices.Sort(times)
			return times[len(times)/2]
		}
		source, proxy := median(pair.Source), median(pair.Proxy)
		b.Logf("%s: %v against %v; at first %s, then %s: %.50s", name, proxy.Round(time.Microsecond), source.Round(time.Microsecond), route, e2e.Route(b, pair.Proxy), sql)
		onSource, onProxy = onSource+source, onProxy+proxy
	}
	b.ReportMetric(onProxy.Seconds()*1e3, "ms-"+name)
	b.ReportMetric(onSource.Seconds()/onProxy.Seconds(), "x-"+name)
}
