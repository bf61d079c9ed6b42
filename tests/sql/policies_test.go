package sql

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

func TestRowSecurity(t *testing.T) {
	proxy := serveSecured(t, load(t, "tenants.sql"))
	for name, test := range map[string]func(*testing.T, e2e.Pair){
		"generated": generatedPolicies, "changes": policyChanges, "hidden values": hiddenValues, "PostgREST": postgREST, "one commit": helpersAtOneCommit,
	} {
		t.Run(name, func(t *testing.T) {
			proxy.DB.Exec(t, dropPolicies)
			test(t, proxy.Pair(t))
		})
	}
}

// serveSecured lets the service role copy tables that have row security.
func serveSecured(t *testing.T, db *pgtest.DB) *e2e.Proxy {
	t.Helper()
	db.Exec(t, "ALTER ROLE "+scratch.ServiceRole+" BYPASSRLS")
	return e2e.Serve(t, db)
}

const dropPolicies = `DO $$ DECLARE p record; BEGIN
	FOR p IN SELECT polname, polrelid::regclass AS t FROM pg_policy LOOP EXECUTE format('DROP POLICY %I ON %s', p.polname, p.t); END LOOP; END $$;
	ALTER TABLE costs NO FORCE ROW LEVEL SECURITY; ALTER TABLE parted NO FORCE ROW LEVEL SECURITY;
	ALTER TABLE members DISABLE ROW LEVEL SECURITY; ALTER TABLE parted_low DISABLE ROW LEVEL SECURITY;`

// asAdmin runs statements as the superuser, whatever role the sessions have taken.
func asAdmin(t *testing.T, pair e2e.Pair, sql string) {
	t.Helper()
	_, err := pair.Source.Exec(t.Context(), "BEGIN; SET LOCAL ROLE NONE; "+sql+"; COMMIT")
	require.NoError(t, err, sql)
}

// settled tries a query until the copy has followed a change to a table's columns or their privileges.
func settled(t *testing.T, pair e2e.Pair, sql string) outcome {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		o := try(t, pair, 0, sql)
		if !o.same() || !strings.Contains(o.route, "table_altered") || time.Now().After(deadline) {
			return o
		}
	}
}

var (
	policyConditions = []string{
		"tenant = tenant()", "tenant = (SELECT tenant())", "tenant = careful_tenant()", "tenant = current_setting('app.tenant')::int",
		"tenant::text = current_setting('app.tenant', true)", "tenant IS DISTINCT FROM tenant()", "author = (SELECT auth.uid())", "login = current_user",
		"NOT hidden", "true", "NULL", "amount < 20", "id % 3 <> 0", "day > date '2025-03-01'", "current_user = 'alice' OR project > 2",
		"project IN (SELECT project FROM members m WHERE m.tenant = tenant())", "project NOT IN (SELECT project FROM members)",
		"EXISTS (SELECT FROM members m WHERE m.project = @.project AND m.tenant = @.tenant)",
		"(tenant, project) IN (SELECT * FROM members)", "project = (SELECT max(project) FROM members WHERE tenant = tenant())",
		"project = ANY (my_projects())", "NOT project = ANY (my_projects())", "project IN (SELECT each_project())", "private.is_granted(project)",
		"project <> ALL (my_projects())", "author IN (SELECT my_authors())", "project + 1 NOT IN (SELECT each_project())",
	}
	// In these, @ is a relation with the columns of costs, and ? the id of a row that it hides.
	tenantQueries = []string{
		"SELECT project, count(*), sum(amount) FROM @ GROUP BY 1 ORDER BY 1",
		"SELECT id, initcap(note) FROM @ WHERE project = 1 AND day > '2025-02-01' ORDER BY note DESC LIMIT 5",
		"SELECT count(*) FROM @ WHERE 100 / (id - ?) > 0",
		"SELECT count(*) FROM @ WHERE id = ? AND 100 / (id - ?) > 0",
		"SELECT count(*) FROM @ WHERE spy(id) AND project <> 3",
		"SELECT sum(100 / (id - ?)), count(*) FILTER (WHERE spy(id)) FROM @",
		"SELECT spy(id), 1 / (id - ?), count(*) FROM @ GROUP BY 1, 2 ORDER BY 1, 2",
		"SELECT id FROM @ GROUP BY id HAVING spy(id) ORDER BY 1",
		"SELECT p.name, sum(100 / (c.id - ?)), bool_and(spy(c.id)) FROM @ c JOIN projects p ON p.id = c.project GROUP BY 1 ORDER BY 1",
		"SELECT p.id, count(c.id) FROM projects p LEFT JOIN @ c ON p.id = c.project AND spy(c.id) WHERE c.tenant IS NULL OR p.id > 1 GROUP BY 1 ORDER BY 1",
		"SELECT p.id, s.* FROM projects p JOIN (SELECT project, spy(id), 100 / (id - ?) FROM @) s ON s.project = p.id WHERE p.id = 1 ORDER BY 1, 3, 4",
		"SELECT count(*) FROM (SELECT spy(id) AS seen FROM @) s WHERE seen",
		"SELECT count(*) FROM @ c JOIN generate_series(1, 240) n ON n = c.id AND n + c.id > 100 / (c.id - ?)",
		"SELECT id, (SELECT count(*) FROM @ c WHERE c.project = p.id AND spy(c.id)) FROM projects p ORDER BY 1",
		"SELECT id, (SELECT max(p.id) FROM projects p WHERE p.id <= c.project AND spy(c.id)) FROM @ c ORDER BY 1",
		"SELECT count(*) FROM projects WHERE id IN (SELECT 100 / (id - ?) FROM @) OR EXISTS (SELECT FROM @ c WHERE c.id = projects.id)",
		"SELECT p.id, c.* FROM projects p, LATERAL (SELECT id, spy(id) FROM @ WHERE project = p.id ORDER BY amount DESC LIMIT 2) c ORDER BY 1, 2",
		"WITH c AS (SELECT id FROM @ UNION ALL SELECT id FROM @ WHERE hidden) SELECT count(*) FROM c a JOIN c b USING (id) WHERE spy(a.id)",
		"SELECT p.id, sum(100 / (c.id - ?)) FROM @ c, projects p, generate_series(1, 50) n WHERE p.id = c.project AND n % 5 = p.id GROUP BY 1 ORDER BY 1",
		"SELECT id, spy(id), rank() OVER (ORDER BY note) FROM @ ORDER BY id LIMIT 7",
	}
	tenantRelations = []string{"costs", "costs", "parted", "parted_low", "by_owner", "behind_barrier", "by_invoker", "over_invoker", "by_alice", "all_costs()", "own_costs()"}
	tenantRoles     = []string{"alice", "alice", "bob", "bob", "staff", "books", "deputy", "auditor"}
)

// generatedPolicies needs the accelerator's answer to queries that fail on any row which the role may not see.
func generatedPolicies(t *testing.T, pair e2e.Pair) {
	random := rand.New(rand.NewPCG(uint64(setting("SEED", 1)), 0))
	one := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	rounds, shown := setting("POLICIES", 8), 0
	for range rounds {
		ddl := dropPolicies
		for _, table := range []string{"costs", "parted", "parted_low"} {
			ddl += fmt.Sprintf("\nALTER TABLE %s ENABLE ROW LEVEL SECURITY, %s ROW LEVEL SECURITY;", table, one("FORCE", "NO FORCE"))
			for n := range 1 + random.IntN(4) {
				kind, command, roles := one("PERMISSIVE", "RESTRICTIVE"), one("ALL", "SELECT", "UPDATE"), one("PUBLIC", "staff", "bob, books", "alice")
				if n == 0 && random.IntN(8) > 0 {
					kind, command, roles = "PERMISSIVE", "ALL", "PUBLIC"
				}
				ddl += fmt.Sprintf("\nCREATE POLICY p%d ON %s AS %s FOR %s TO %s USING (%s);", n, table, kind, command, roles,
					strings.ReplaceAll(one(policyConditions...), "@", table))
			}
		}
		ddl += one("", "\nALTER TABLE members ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON members TO staff USING (project > 0)")
		asAdmin(t, pair, ddl)
		for range 5 {
			relation := one(tenantRelations...)
			session := fmt.Sprintf("SET ROLE %s; SET app.tenant = %d; SET request.jwt.claims = '{\"sub\": \"00000000-0000-0000-0000-00000000000%[2]d\"}'",
				one(tenantRoles...), random.IntN(3))
			pair.Both(t, session)
			visible := pgtest.Value[string](t, pair.Source, "SELECT coalesce(array_agg(id), '{}')::text FROM "+relation)
			pair.Both(t, "SET app.visible = '"+visible+"'")
			hidden := pgtest.Value[int](t, pair.Source, "SELECT min(n) FROM generate_series(20, 241) n WHERE n <> ALL ($1::text::int[])", visible)
			if visible != "{}" && hidden <= 240 {
				shown++
			}
			for range 4 {
				sql := strings.NewReplacer("@", relation, "?", strconv.Itoa(hidden)).Replace(one(tenantQueries...))
				o := try(t, pair, 0, sql)
				require.True(t, o.same() && o.want.Error == "" && o.accelerated(), "%s\n%s;\n%s\n%s", ddl, session, sql, o)
			}
		}
	}
	require.Greater(t, shown, rounds, "too few relations showed some rows and hid others")
}

// policyChanges repeats one text, so that its tree is cached when each thing that it rests on changes.
func policyChanges(t *testing.T, pair e2e.Pair) {
	const direct, viewed = "SELECT concat(count(*), '-', sum(amount)) FROM costs", "SELECT concat(count(*), '-', sum(amount)) FROM by_alice"
	asAdmin(t, pair, "CREATE POLICY own ON costs USING (tenant = tenant())")
	pair.Both(t, "SET ROLE bob; SET app.tenant = 1")
	var last string
	changes := func(sql string) {
		t.Helper()
		if strings.HasPrefix(sql, "SET") {
			pair.Both(t, sql)
		} else {
			asAdmin(t, pair, sql)
		}
		var now string
		for _, query := range []string{direct, viewed} {
			o := settled(t, pair, query)
			require.True(t, o.same(), "%s: %s", sql, o)
			if o.want.Error == "" {
				require.Equal(t, "accelerator", o.route, sql)
				o.want.Error = text(t, o.want)
			}
			now += o.want.Error + "/"
		}
		require.NotEqual(t, last, now, "%s changes nothing", sql)
		last = now
	}
	for _, sql := range []string{
		"SET app.tenant = 2",
		"ALTER POLICY own ON costs USING (tenant = tenant() AND amount < 20)",
		"CREATE POLICY shared ON costs TO staff USING (project IN (SELECT project FROM members))",
		"SET ROLE alice", "REVOKE staff FROM alice", "GRANT staff TO alice",
		"REVOKE SELECT ON members FROM PUBLIC", "GRANT SELECT (project) ON members TO staff", "SET ROLE bob",
		"ALTER POLICY shared ON costs TO bob", "GRANT SELECT ON members TO PUBLIC",
		"ALTER ROLE alice BYPASSRLS", "ALTER ROLE bob BYPASSRLS", "ALTER ROLE alice NOBYPASSRLS", "SET row_security = off", "SET row_security = on",
		"ALTER ROLE bob NOBYPASSRLS", "SET row_security = off", "SET row_security = on",
		"REVOKE EXECUTE ON FUNCTION tenant FROM PUBLIC", "GRANT EXECUTE ON FUNCTION tenant TO PUBLIC",
		"ALTER FUNCTION tenant RENAME TO former; CREATE OR REPLACE FUNCTION former() RETURNS int LANGUAGE sql RETURN 1",
		"SET app.tenant = 0; SET ROLE deputy", "ALTER TABLE costs FORCE ROW LEVEL SECURITY",
		`ALTER FUNCTION former RENAME TO tenant;
		 CREATE OR REPLACE FUNCTION tenant() RETURNS int STABLE LANGUAGE sql AS $$ SELECT nullif(current_setting('app.tenant', true), '')::int $$`,
		"ALTER TABLE costs NO FORCE ROW LEVEL SECURITY", "ALTER VIEW by_alice SET (security_invoker)", "ALTER VIEW by_alice RESET (security_invoker)",
		"ALTER VIEW by_alice OWNER TO books", "ALTER VIEW by_alice OWNER TO alice",
		"ALTER TABLE costs DISABLE ROW LEVEL SECURITY", "ALTER TABLE costs ENABLE ROW LEVEL SECURITY", "SET app.tenant = 'none'",
	} {
		changes(sql)
	}
}

func hiddenValues(t *testing.T, pair e2e.Pair) {
	asAdmin(t, pair, `CREATE POLICY own ON costs USING (tenant = tenant());
		CREATE VIEW by_note AS SELECT id FROM costs ORDER BY ARRAY[note];
		CREATE VIEW by_amount AS SELECT id FROM costs ORDER BY amount DESC;
		CREATE VIEW granted AS SELECT project FROM private.grants;
		GRANT SELECT ON by_note, by_amount, granted TO bob`)
	pair.Both(t, "SET ROLE bob; SET app.tenant = 1")
	require.Regexp(t, "(?s)Route: accelerator.*DuckDB: not shown", text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION SELECT sum(amount * 2) FROM costs")))
	pair.Accelerated(t, "SELECT sum(project) FROM granted")
	require.Contains(t, e2e.Ask(t, pair.Proxy, 0, "SELECT sum(project) FROM private.grants").Error, "42501")

	// The backend would be sent a view's sort keys.
	requireReason(t, "unsupported_expression", pair.Same(t, "SELECT id FROM by_note"))
	pair.Both(t, "BEGIN")
	pair.Accelerated(t, "SELECT json_agg(id) FROM by_amount")
	sent := pgtest.Value[string](t, pair.Proxy, "SELECT current_setting('accelproxy.secret_0')")
	require.Contains(t, sent, "239")
	require.NotContains(t, sent, "34.14")
	pair.Both(t, "COMMIT")

	asAdmin(t, pair, "ALTER POLICY own ON costs USING (initcap(note) > 'Note É2')")
	requireReason(t, "unsupported_expression", pair.Same(t, "SELECT count(*) FROM costs"))
	asAdmin(t, pair, "ALTER POLICY own ON costs USING (random() >= 0)")
	requireReason(t, "row_security: a policy of public.costs: random is VOLATILE", pair.Same(t, "SELECT count(*) FROM costs"))
}

// postgREST sends statements of the forms that PostgREST does.
func postgREST(t *testing.T, pair e2e.Pair) {
	asAdmin(t, pair, `CREATE POLICY own ON costs TO alice USING (author = auth.uid());
		CREATE FUNCTION spent(since date) RETURNS TABLE (project int, total numeric) LANGUAGE sql AS
			$$ SELECT project, sum(amount) FROM costs WHERE day >= since GROUP BY 1 ORDER BY 1 $$`)
	response := func(rows string) string {
		return `WITH pgrst_source AS (` + rows + `) SELECT null::bigint AS total_result_set, pg_catalog.count(_postgrest_t) AS page_total,
			coalesce(json_agg(_postgrest_t), '[]') AS body, nullif(current_setting('response.headers', true), '') AS response_headers,
			nullif(current_setting('response.status', true), '') AS response_status, '' AS response_inserted FROM (SELECT * FROM pgrst_source) _postgrest_t`
	}
	for user := range 2 {
		pair.Both(t, "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY")
		pair.Same(t, "select set_config('search_path', $1, true), set_config('role', $2, true), set_config('request.jwt.claims', $3, true)",
			`"public", "public"`, "alice", fmt.Sprintf(`{"role": "alice", "sub": "00000000-0000-0000-0000-00000000000%d"}`, user))
		pair.Accelerated(t, response(`SELECT "public"."costs"."project", SUM("public"."costs"."amount"), COUNT(*) FROM "public"."costs"
			WHERE "public"."costs"."day" >= $1 AND "public"."costs"."project" = ANY ($2) GROUP BY "public"."costs"."project"
			ORDER BY "public"."costs"."project" ASC LIMIT $3 OFFSET $4`), "2025-02-01", "{1,2,3}", "10", "0")
		pair.Accelerated(t, response(`SELECT "public"."costs"."id", row_to_json("costs_projects_1".*)::jsonb AS "projects" FROM "public"."costs"
			LEFT JOIN LATERAL (SELECT "projects_1"."name" FROM "public"."projects" AS "projects_1"
				WHERE "projects_1"."id" = "public"."costs"."tenant") AS "costs_projects_1" ON TRUE ORDER BY "public"."costs"."amount" DESC LIMIT $1`), "9")
		pair.Accelerated(t, response(`SELECT "public"."projects"."name", COALESCE("projects_costs_1"."projects_costs_1", '[]') AS "costs" FROM "public"."projects"
			LEFT JOIN LATERAL (SELECT json_agg("projects_costs_1")::jsonb AS "projects_costs_1" FROM (SELECT SUM("costs_1"."amount") FROM "public"."costs" AS "costs_1"
				WHERE "costs_1"."project" = "public"."projects"."id") AS "projects_costs_1") AS "projects_costs_1" ON TRUE ORDER BY "public"."projects"."id"`))
		pair.Accelerated(t, response(`SELECT "pgrst_call".* FROM "public"."spent"("since" := $1::date) pgrst_call`), "2025-03-01")
		pair.Both(t, "COMMIT")
	}
}

// helpersAtOneCommit moves a grant and its project's costs together, so that any one commit shows the same rows.
func helpersAtOneCommit(t *testing.T, pair e2e.Pair) {
	asAdmin(t, pair, `CREATE POLICY own ON costs USING (project = ANY (my_projects()));
		INSERT INTO private.grants VALUES (9, 10); INSERT INTO costs (id, project) VALUES (1000, 10)`)
	defer asAdmin(t, pair, "DELETE FROM private.grants WHERE tenant = 9; DELETE FROM costs WHERE id = 1000")
	_, err := pair.Proxy.Exec(t.Context(), "SET ROLE bob; SET app.tenant = 9")
	require.NoError(t, err)
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		for {
			_, err := pair.Source.Exec(t.Context(), "UPDATE private.grants SET project = 21 - project WHERE tenant = 9; UPDATE costs SET project = 21 - project WHERE id = 1000")
			select {
			case <-stop:
				stopped <- err
				return
			default:
			}
		}
	}()
	accelerated := 0
	for range 12 {
		require.Equal(t, "1", text(t, e2e.Ask(t, pair.Proxy, 0, "SELECT count(*) FROM costs")))
		if e2e.Route(t, pair.Proxy) == "accelerator" {
			accelerated++
		}
	}
	close(stop)
	require.NoError(t, <-stopped)
	require.Greater(t, accelerated, 3)
}
