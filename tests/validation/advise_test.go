package validation

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/advise"
	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// The reports are made slow by their self-join, so that no verdict depends on the machine.
const (
	ledger = `
CREATE TABLE ledger (id int PRIMARY KEY, account int, kind text, amount numeric(10,2), booked timestamptz);
INSERT INTO ledger SELECT i, i % 100, 'k' || i % 50, i % 997, '2024-01-01Z'::timestamptz + i * interval '1 min' FROM generate_series(1, 20000) i;
CREATE INDEX for_reports ON ledger (booked);
CREATE INDEX for_both ON ledger (kind);
CREATE TABLE keyless AS SELECT * FROM ledger;
CREATE TABLE unread (id int PRIMARY KEY);
ANALYZE`
	workload = `
-- name: monthly
SELECT date_trunc('month', a.booked), extract(year FROM min(b.booked)), sum(CASE WHEN b.kind = 'k1' THEN 1 ELSE 0 END), sum(b.amount * a.amount)
FROM ledger a JOIN ledger b USING (account) WHERE a.booked >= date '2024-01-02' AND a.booked < date '2024-01-02' + interval '1 day'
GROUP BY date_trunc('month', a.booked);
-- name: kinds
SELECT sum(a.amount * b.amount) FROM ledger a, ledger b WHERE a.kind = 'k1' AND a.id < 3000 AND a.amount <> b.amount;
-- name: volatile
SELECT sum(random()) FROM ledger a JOIN ledger b USING (account) WHERE a.id < 4000;
-- name: keyless
SELECT sum(a.amount * b.amount) FROM keyless a JOIN keyless b USING (account) WHERE a.id < 4000;
-- name: point
SELECT * FROM ledger WHERE id = 7;
-- name: write
UPDATE ledger SET amount = amount + 1 WHERE kind = 'k49';`
)

func verdicts(study advise.Study, marks map[string]string) map[string]string {
	found := map[string]string{}
	for _, s := range study.Statements {
		for name, mark := range marks {
			if strings.HasSuffix(s.Name, " "+name) || strings.Contains(s.Name, mark) {
				found[name] = strings.TrimSpace(s.Route + " " + s.Reason)
			}
		}
	}
	return found
}

func TestAdvise(t *testing.T) {
	db := pgtest.Own(t, scratch.Options{Settings: map[string]string{"shared_preload_libraries": "pg_stat_statements"}})
	db.Exec(t, ledger)
	marks := map[string]string{"monthly": "date_trunc", "kinds": "<> b.amount", "volatile": "random()", "keyless": "keyless b", "point": "WHERE id =", "write": "UPDATE ledger"}
	want := map[string]string{"monthly": "accelerator", "kinds": "accelerator", "volatile": "source unsupported_expression",
		"keyless": "source table_not_accelerated", "point": "source no_gain", "write": "source not_read_only"}
	studied := func(t *testing.T, args ...string) advise.Study {
		study, status := runJSON[advise.Study](t, append([]string{"advise"}, args...)...)
		require.Zero(t, status)
		return study
	}

	t.Run("a folder, without a trace on the source", func(t *testing.T) {
		const state = "SELECT concat((SELECT sum(amount) FROM ledger), (SELECT count(*) FROM pg_class), (SELECT count(*) FROM pg_publication))"
		before := pgtest.Value[string](t, db.Connect(t), state)
		for _, flags := range [][]string{nil, {"--measure"}} {
			study := studied(t, append(flags, "--source", db.URL, folder(t, workload))...)
			assert.Equal(t, want, verdicts(study, marks))
			require.Len(t, study.Tables, 1)
			assert.Equal(t, "public.ledger", study.Tables[0].Name)
			assert.EqualValues(t, 20000, study.Tables[0].Rows)
			assert.InDelta(t, study.TimeShare, study.Tables[0].Unlocked, 1e-9)
			assert.InDelta(t, 2.0/6, study.StatementShare, 1e-9)
			assert.Greater(t, study.Speedup, 1.0)
			require.Len(t, study.Indexes, 1)
			assert.Equal(t, "for_reports", study.Indexes[0].Name)
		}
		assert.Equal(t, before, pgtest.Value[string](t, db.Connect(t), state))
		page, err := e2e.Run(t, "advise", "--source", db.URL, "--format", "html", folder(t, workload))
		require.NoError(t, err, page)
		assert.Contains(t, page, "REPLICA IDENTITY FULL")
		assert.NotContains(t, page, "http:")
	})

	t.Run("a typo is a syntax error, and the report ends with what to paste", func(t *testing.T) {
		dir := folder(t, workload+"\nSELECT kind,\n  count(*) FORM ledger;")
		study := studied(t, "--source", db.URL, dir)
		assert.Contains(t, study.Blockers, advise.Blocker{Reason: "syntax_error", Statements: 1, Fix: "Mend the statement: PostgreSQL does not take it either.",
			Detail: `syntax error at or near "ledger", on line 17 (character 30 of the statement)`})
		out, err := e2e.Run(t, "advise", "--source", db.URL, dir)
		require.NoError(t, err, out)
		assert.Regexp(t, `(?s)accelproxy serve --tables 'public.ledger'\n.*CALL accel.add_tables\('public.ledger'\);\n$`, out)
	})

	t.Run("pg_stat_statements", func(t *testing.T) {
		out, err := e2e.Run(t, "advise", "--source", db.URL)
		require.Error(t, err)
		assert.Contains(t, out, "CREATE EXTENSION pg_stat_statements")
		db.Exec(t, "CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()", workload, "CREATE ROLE clerk LOGIN PASSWORD 'hunter2'")
		study := studied(t, "--source", db.URL)
		assert.Equal(t, want, verdicts(study, marks))
		for _, s := range study.Statements {
			assert.NotContains(t, s.Name, "hunter2")
		}
		out, err = e2e.Run(t, "advise", "--source", as(t, db.URL, "clerk"))
		require.NoError(t, err, out)
		assert.Contains(t, out, "pg_read_all_stats")
		assert.Contains(t, out, "the shares are too low")
	})

	t.Run("a superuser's study runs no code of another role", func(t *testing.T) {
		db.Exec(t, "CREATE SCHEMA own AUTHORIZATION clerk", `SET ROLE clerk;
			CREATE FUNCTION own.trap() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE LOG 'trap sprung by %', current_user; RETURN 1; END $$;
			CREATE VIEW own.plain AS SELECT own.trap() AS n; CREATE VIEW own.above AS SELECT * FROM own.plain;
			CREATE TABLE own.indexed (n int); CREATE INDEX ON own.indexed ((n + own.trap()));
			CREATE FUNCTION own.both(int, int) RETURNS int LANGUAGE sql AS 'SELECT own.trap()';
			CREATE OPERATOR own.### (leftarg = int, rightarg = int, function = own.both);
			SELECT own.trap(); SELECT n FROM own.above; SELECT n FROM own.indexed; SELECT 1 OPERATOR(own.###) 2; RESET ROLE`,
			`CREATE FUNCTION public.to_jsonb(pg_stat_statements) RETURNS jsonb LANGUAGE sql AS 'SELECT pg_catalog.to_jsonb(own.trap())';
			ALTER FUNCTION public.to_jsonb(pg_stat_statements) OWNER TO clerk`)
		study := studied(t, "--source", db.URL)
		assert.Equal(t, want, verdicts(study, marks))
		assert.NotContains(t, db.Server.Log(), "trap sprung by postgres")
		assert.Len(t, slices.DeleteFunc(study.Statements, func(s *advise.Statement) bool {
			return !strings.Contains(s.Name, "own.") || !strings.Contains(s.Detail, "as a superuser")
		}), 4)
	})

	t.Run("the proxy's history, and what the proxy really does", func(t *testing.T) {
		p := e2e.Serve(t, db)
		conn := pgtest.Connect(t, p.URL)
		e2e.Ask(t, conn, 0, "SET accel.mode = 'none'")
		real := p.Pair(t).Proxy
		for name, sql := range statementsOf(workload) {
			if name == "point" || name == "write" {
				delete(want, name)
				continue
			}
			e2e.Ask(t, conn, 0, sql)
			e2e.Ask(t, real, 0, sql)
			assert.Contains(t, strings.Replace(e2e.Route(t, real), ":", "", 1), want[name], name)
		}
		study := studied(t, "--history", "--url", p.URL)
		require.Equal(t, want, verdicts(study, marks), "%+v", study.Document())
		assert.True(t, study.Tables[0].Copied)
	})
}

func statementsOf(text string) map[string]string {
	statements := map[string]string{}
	for _, part := range strings.Split(text, "-- name: ")[1:] {
		name, sql, _ := strings.Cut(part, "\n")
		statements[name] = sql
	}
	return statements
}
